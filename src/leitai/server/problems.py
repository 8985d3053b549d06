"""Errors as RFC 9457 problem documents, each with a stable `code` and its `params`."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from math import ceil
from typing import Any, Final

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from leitai.core import errors
from leitai.core.notes import Note

PROBLEM_MEDIA_TYPE: Final = "application/problem+json"

_MAX_REPORTED_VALIDATION_ERRORS: Final = 5
_STATUS_BY_ERROR_CLASS: Final[dict[type, int]] = {
    errors.TooLargeError: 413,
    errors.InputError: 422,
    errors.UnauthenticatedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.RateLimitedError: 429,
    errors.UnavailableError: 503,
    errors.LeitaiError: 422,
}


class Problem(BaseModel):
    """An error. `detail` states the cause and the remedy in English.

    `code` is a stable identifier of the error, and `params` holds the values that `detail` shows.
    """

    type: str
    title: str
    status: int
    detail: str
    code: str
    params: dict[str, Any]


class CodedHTTPException(HTTPException):
    """An `HTTPException` that keeps the code and parameters of its `cause`.

    It is for code that runs outside a route, or while FastAPI reads a request body. FastAPI turns
    any other exception from there into a generic 400.
    """

    def __init__(self, status: int, cause: Note | errors.LeitaiError) -> None:
        super().__init__(status, str(cause))
        self.cause = cause


def get_error_status(error: errors.LeitaiError) -> int:
    """Return the HTTP status of the most specific class of `error` that has one."""
    return next(
        _STATUS_BY_ERROR_CLASS[error_class]
        for error_class in type(error).__mro__
        if error_class in _STATUS_BY_ERROR_CLASS
    )


def build_problem_response(
    status: int, cause: Note | errors.LeitaiError, headers: Mapping[str, str] | None = None
) -> Response:
    """Return a problem document with the message, code and parameters of `cause`."""
    document = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": str(cause),
        "code": cause.code,
        "params": cause.params,
    }
    return Response(json.dumps(document), status, headers, PROBLEM_MEDIA_TYPE)


def register_error_handlers(app: FastAPI) -> None:
    """Make `app` respond to every exception with a problem document."""
    app.exception_handler(errors.LeitaiError)(_handle_leitai_error)
    app.exception_handler(HTTPException)(_handle_http_exception)
    app.exception_handler(RequestValidationError)(_handle_validation_error)
    app.exception_handler(Exception)(_handle_unexpected_error)


async def _handle_leitai_error(_request: Request, error: errors.LeitaiError) -> Response:
    status = get_error_status(error)
    headers = {}
    if isinstance(error, errors.RateLimitedError):
        headers["Retry-After"] = str(ceil(error.retry_after))
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return build_problem_response(status, error, headers)


async def _handle_http_exception(_request: Request, error: HTTPException) -> Response:
    if isinstance(error, CodedHTTPException):
        return build_problem_response(error.status_code, error.cause, error.headers)
    # The framework's own errors take their code from the status, as in `method_not_allowed`.
    note = Note(error.detail)
    note.code = HTTPStatus(error.status_code).name.lower()
    return build_problem_response(error.status_code, note, error.headers)


async def _handle_validation_error(_request: Request, error: RequestValidationError) -> Response:
    field_errors = "; ".join(
        f"{'.'.join(map(str, field_error['loc']))}: {field_error['msg']}"
        for field_error in error.errors()[:_MAX_REPORTED_VALIDATION_ERRORS]
    )
    note = Note("{errors}", code="request_validation_failed", errors=field_errors)
    return build_problem_response(422, note)


async def _handle_unexpected_error(_request: Request, _error: Exception) -> Response:
    note = Note("Internal server error. The server log has the cause.", code="internal_error")
    return build_problem_response(500, note)
