"""Qdrant's REST API over qdrant-client's local mode, for machines that have no Qdrant server."""

import threading
import warnings
from contextlib import contextmanager

from pydantic_core import to_jsonable_python
from qdrant_client import QdrantClient, models

from benchmarks.scripted import Raw, json_server

DONE = {"operation_id": 0, "status": "completed"}


@contextmanager
def qdrant_stand_in(requests):
    """Yields its URL, and adds each request to `requests` as (method, path, body)."""
    local, lock = QdrantClient(":memory:"), threading.Lock()

    def route(method, name, rest, body):
        match method, rest:
            case "GET", "exists":
                return {"exists": local.collection_exists(name)}
            case "GET", "":
                return local.get_collection(name)
            case "DELETE", "":
                return local.delete_collection(name)
            case "PUT", "":
                config = models.CreateCollection(**body)
                return local.collection_exists(name) or local.create_collection(
                    name, config.vectors, config.sparse_vectors
                )
            case "PUT", "index":
                return DONE
            case "PUT", "points":
                return local.upsert(name, models.PointsList(**body).points)
            case "POST", "points":
                return local.retrieve(name, body["ids"])
            case "POST", "points/scroll":
                return {"points": local.scroll(name, limit=10_000, with_vectors=True)[0]}
            case "POST", "points/delete":
                selector = models.PointIdsList if "points" in body else models.FilterSelector
                return local.delete(name, selector(**body))
            case "POST", "points/query/batch":
                return local.query_batch_points(name, models.QueryRequestBatch(**body).searches)
        raise AssertionError(f"{method} {rest}")

    def answer(method, target, body):
        path = target.partition("?")[0]
        name, _, rest = path.removeprefix("/collections/").partition("/")
        requests.append((method, path, body))
        with lock, warnings.catch_warnings(action="ignore"):
            try:
                result = to_jsonable_python(route(method, name, rest, body))
            except ValueError as error:
                return Raw(400 if local.collection_exists(name) else 404, {"error": str(error)})
        return Raw(200, {"result": result, "status": "ok", "time": 0})

    with json_server(answer) as url:
        yield url
