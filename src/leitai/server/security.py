"""Middleware that validates every request and adds security headers to every response."""

from ipaddress import ip_address
from typing import Final
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from leitai.config.file import Config
from leitai.core.errors import LeitaiError
from leitai.core.limits import MAX_REQUEST_BYTES, MAX_UPLOAD_BYTES
from leitai.core.notes import Note
from leitai.server.dependencies import authenticate_request
from leitai.server.problems import CodedHTTPException, build_problem_response, get_error_status

_CONTENT_SECURITY_POLICY: Final = (
    "default-src 'self'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "font-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'"
)
_SECURITY_HEADERS: Final = [
    (b"content-security-policy", _CONTENT_SECURITY_POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]
_UPLOAD_PATHS: Final = ("/api/v1/votes", "/api/v1/runs", "/api/v1/runs/estimate")


def is_loopback(host: str) -> bool:
    """Return whether `host`, a name or an IP address, always refers to this machine."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class SecurityMiddleware:
    """Rejects foreign hosts, foreign origins and oversized bodies before routing."""

    def __init__(self, app: ASGIApp, config: Config) -> None:
        self._app = app
        self._is_local_only = config.access == "local"
        self._configured_host = urlsplit(str(config.url)).netloc if config.url else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [*message.get("headers", ()), *_SECURITY_HEADERS]}
            await send(message)

        max_bytes = MAX_UPLOAD_BYTES if scope["path"] in _UPLOAD_PATHS else MAX_REQUEST_BYTES
        try:
            self._validate_request(scope, max_bytes)
        except CodedHTTPException as error:
            response = build_problem_response(error.status_code, error.cause)
            await response(scope, receive, send_with_headers)
        else:
            await self._app(scope, _limit_body_size(scope, receive, max_bytes), send_with_headers)

    def _validate_request(self, scope: Scope, max_bytes: int) -> None:
        headers = dict(scope["headers"])
        host = headers.get(b"host", b"").decode("latin-1")
        if self._is_local_only and not is_loopback(_strip_port(host)):
            note = Note(
                'This server accepts only localhost as Host. Set access = "invite" to share it.',
                code="host_not_allowed",
            )
            raise CodedHTTPException(403, note)
        if origin := headers.get(b"origin"):
            origin_host = origin.decode("latin-1").partition("://")[2]
            if origin_host not in (host, self._configured_host):
                note = Note("Cross-origin requests are not allowed.", code="origin_not_allowed")
                raise CodedHTTPException(403, note)
        if int(headers.get(b"content-length", 0)) > max_bytes:
            raise _build_too_large_error(max_bytes)
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            note = Note("The URL contains a NUL character.", code="url_contains_nul")
            raise CodedHTTPException(400, note)


def _strip_port(host: str) -> str:
    name, colon, port = host.rpartition(":")
    return (name if colon and port.isdigit() else host).strip("[]")


def _limit_body_size(scope: Scope, receive: Receive, max_bytes: int) -> Receive:
    """Wrap `receive` to stop at `max_bytes`, or at `MAX_REQUEST_BYTES` for anyone but an admin.

    A chunked body has no Content-Length, and a route parses its body before it checks roles.
    """
    received_bytes = 0

    async def receive_within_limit() -> Message:
        nonlocal received_bytes
        message = await receive()
        received_bytes += len(message.get("body", b""))
        if received_bytes > max_bytes:
            raise _build_too_large_error(max_bytes)
        if received_bytes > MAX_REQUEST_BYTES:
            await _require_admin(Request(scope))
        return message

    return receive_within_limit


async def _require_admin(request: Request) -> None:
    try:
        (await authenticate_request(request)).require_admin_in_any_arena()
    except LeitaiError as error:
        raise CodedHTTPException(get_error_status(error), error) from None


def _build_too_large_error(max_bytes: int) -> CodedHTTPException:
    note = Note(
        "The request body exceeds the limit of {limit_mib} MiB.",
        code="request_too_large",
        limit_mib=max_bytes // 2**20,
    )
    return CodedHTTPException(413, note)
