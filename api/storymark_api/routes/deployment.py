"""The deployment as a whole."""

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from storymark_api import metrics as exposition
from storymark_api.routes.checked import CheckedRoute, needs
from storymark_api.routes.common import backends_of
from storymark_schemas.status import Health, Retried

router = APIRouter(route_class=CheckedRoute)


@router.get("/healthz", openapi_extra=needs(None))
async def health(request: Request) -> Health:
    """200 while recall works, with or without a model; 503 without Redis. It needs no key."""
    health = await backends_of(request).store.reports.health()
    if "key" not in request.scope:  # A cause names hosts and models.
        health.degraded = health.degraded and "Ask with a key to see why."
        health.embedder = None
    return health


@router.get("/metrics", response_class=PlainTextResponse, openapi_extra=needs("metrics"))
async def metrics(request: Request) -> PlainTextResponse:
    """For Prometheus. No figure names a story."""
    reports = backends_of(request).store.reports
    text = exposition.render(await reports.health(), await reports.totals())
    return PlainTextResponse(text, media_type=CONTENT_TYPE_LATEST)


@router.post("/v1/retry")
async def retry_all(request: Request) -> Retried:
    """Queue again every step that is set aside, and end any pause."""
    return Retried(steps=await backends_of(request).store.work.retry(None))
