"""The OpenAPI document, and the page that shows it. The page works offline and under any prefix."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from palate_app.api.access import is_public, needs_admin
from palate_app.api.problems import Problem
from palate_app.api.query_form import describe_twins


def install(api: FastAPI) -> None:
    @api.get("/docs", include_in_schema=False)
    async def reference() -> FileResponse:
        return FileResponse(Path(__file__).with_suffix(".html"))

    api.mount("/static/docs", StaticFiles(directory=str(files("fastapi_offline") / "static")))
    generate = api.openapi

    def document() -> dict[str, Any]:
        return api.openapi_schema or _complete(generate())

    api.openapi = document  # type: ignore[method-assign]


def _complete(document: dict[str, Any]) -> dict[str, Any]:
    bearer = {"type": "http", "scheme": "bearer"}
    document["components"]["securitySchemes"] = {"api_key": bearer, "admin_key": bearer}
    document["components"]["schemas"]["Problem"] = Problem.model_json_schema()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            keys = ["api_key"] * (not needs_admin(method.upper(), path)) + ["admin_key"]
            operation["security"] = [] if is_public(path) else [{key: []} for key in keys]
            for parameter in operation.get("parameters", ()):
                # In a URL an id or a time is only ever text, and Swagger UI cannot fill in a union.
                _as_text(parameter["schema"])
    describe_twins(document["paths"])
    return document


def _as_text(schema: dict[str, Any]) -> None:
    schema = schema.get("items", schema)
    kinds = str([schema.get("type"), *(each.get("type") for each in schema.get("anyOf", ()))])
    if "string" in kinds and ("integer" in kinds or "number" in kinds):
        schema.pop("anyOf", None)
        schema["type"] = "string"
