"""Serving the built web app."""

from pathlib import Path
from typing import Final

from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Scope

from leitai.core.notes import Note
from leitai.server.problems import CodedHTTPException

STATIC_DIRECTORY: Final = Path(__file__).with_name("static")


class _SinglePageAppFiles(StaticFiles):
    """Serves `index.html` for any path that is not a file, because the client does the routing."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        if scope["path"].startswith("/api/"):
            note = Note(
                "No endpoint has this path. /api/v1/openapi.json lists the endpoints.",
                code="endpoint_not_found",
            )
            raise CodedHTTPException(404, note)
        # An asset's file name contains a hash of its content, so it can be cached indefinitely.
        is_asset = scope["path"].startswith("/assets/")
        try:
            response = await super().get_response(path, scope)
        except HTTPException as error:
            if is_asset or error.status_code != 404:
                raise
            response = await super().get_response("index.html", scope)
        response.headers["Cache-Control"] = (
            "max-age=31536000, immutable" if is_asset else "no-cache"
        )
        return response


def create_static_app() -> ASGIApp:
    """Return the ASGI app that handles every request that matches no route."""
    return GZipMiddleware(_SinglePageAppFiles(directory=STATIC_DIRECTORY), compresslevel=6)
