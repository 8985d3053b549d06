"""Assembling the FastAPI application from its routers and middleware."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any, Final

from fastapi import FastAPI

from leitai.runtime.site import Site
from leitai.server.caching import ResponseCacheMiddleware
from leitai.server.metrics import Metrics, MetricsMiddleware
from leitai.server.problems import PROBLEM_MEDIA_TYPE, Problem, register_error_handlers
from leitai.server.routes import (
    admin_arena,
    admin_site,
    battles,
    browser,
    dashboard,
    dead_letters,
    exports,
    judges,
    leaderboard,
    operations,
    review,
    runs,
    session,
    stored_battles,
    votes,
)
from leitai.server.security import SecurityMiddleware
from leitai.server.state import AppState
from leitai.server.web_app import create_static_app

API_PREFIX: Final = "/api/v1"
# Routes are matched in order, so the three with the most traffic come first.
_API_ROUTERS: Final = (
    battles.router,
    leaderboard.router,
    votes.router,
    admin_arena.router,
    admin_site.router,
    browser.router,
    dashboard.router,
    dead_letters.router,
    exports.router,
    judges.router,
    review.router,
    runs.router,
    session.router,
    stored_battles.router,
)


def create_api() -> FastAPI:
    """Return an app with routes but no state, which is enough for the OpenAPI document."""
    app = FastAPI(
        title="Leitai",
        version=version("leitai"),
        openapi_url=f"{API_PREFIX}/openapi.json",
        # The interactive pages would load scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        # An OpenTelemetry agent on the host must not pick up prompts from requests.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=_manage_lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    content = {PROBLEM_MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    error_responses: dict[int | str, dict[str, Any]] = {
        "default": {"description": "An error", "content": content}
    }
    for router in _API_ROUTERS:
        app.include_router(router, prefix=API_PREFIX, responses=error_responses)
    app.include_router(operations.router, responses=error_responses)
    return app


def create_app(site: Site, background: bool = True) -> FastAPI:
    """Return the app that serves the API and the web app of `site`. See `AppState`."""
    app = create_api()
    app.state.app_state = AppState(site, background=background)
    app.state.metrics = Metrics()
    register_error_handlers(app)
    app.add_middleware(SecurityMiddleware, config=site.config)
    app.add_middleware(ResponseCacheMiddleware)
    app.add_middleware(MetricsMiddleware, metrics=app.state.metrics)
    app.router.default = create_static_app()
    return app


@asynccontextmanager
async def _manage_lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with app.state.app_state.run_lifespan():
        yield
