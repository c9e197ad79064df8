"""What serving is compared with: FastAPI doing nothing."""

from fastapi import FastAPI

constant = FastAPI()


@constant.get("/healthz")
async def answer():
    return {"status": "ok"}
