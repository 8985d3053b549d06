"""Routes for load balancers and monitoring. They have no path prefix, and need no token."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from leitai.server.dependencies import AppStateDep

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """Report that the process is alive."""
    return {"status": "ok"}


@router.get("/readyz")
async def ready(app_state: AppStateDep) -> dict[str, str]:
    """Report whether the process can serve requests, which requires only the database."""
    await app_state.health.check_ready()
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request, app_state: AppStateDep) -> Response:
    """Return the metrics in Prometheus text format."""
    health_status = await app_state.health.get_status()
    body = request.app.state.metrics.render_metrics(health_status)
    return Response(body, media_type=CONTENT_TYPE_LATEST)
