FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
# Add extras with --build-arg EXTRAS=[s3]
ARG EXTRAS=""
RUN python -m venv /opt/palate \
    && /opt/palate/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS}"

FROM python:3.11-slim
COPY --from=build /opt/palate /opt/palate
RUN useradd --uid 10001 --create-home palate \
    && install --directory --owner palate --group palate /data /secrets
USER 10001
WORKDIR /data
ENV PATH=/opt/palate/bin:$PATH PALATE_HOME=/data NUMBA_CACHE_DIR=/data/compiled
EXPOSE 8000
CMD ["palate", "serve", "--host", "0.0.0.0"]
