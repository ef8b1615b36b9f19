"""The floor for recall: a FastAPI route that makes one Redis call and returns what it gets."""

import gc
import sys

import uvicorn
from fastapi import FastAPI, Response
from redis.asyncio import Redis

KEY = "benchmark:body"


def serve(redis_url: str, port: int) -> None:
    app, redis = FastAPI(), Redis.from_url(redis_url)

    @app.post("/")
    async def body() -> Response:
        return Response(await redis.get(KEY), media_type="application/json")

    gc.freeze()
    uvicorn.run(app, port=port, log_level="warning", access_log=False)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
