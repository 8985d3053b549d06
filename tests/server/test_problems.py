"""Every error response is a problem document with a stable `code` and its `params`."""

import json

import httpx
import pytest
from fastapi import FastAPI
from starlette.testclient import TestClient

from leitai.core.errors import ConflictError, RateLimitedError
from leitai.core.limits import MAX_REQUEST_BYTES
from leitai.server.problems import PROBLEM_MEDIA_TYPE, register_error_handlers


def parse_problem(response):
    """Return the status, code and params of `response`, after checking its other members."""
    problem = response.json()
    assert response.headers["content-type"] == PROBLEM_MEDIA_TYPE
    assert list(problem) == ["type", "title", "status", "detail", "code", "params"]
    assert (problem["type"], problem["status"]) == ("about:blank", response.status_code)
    assert problem["detail"]
    return problem["status"], problem["code"], problem["params"]


def request_failing_route(error):
    """Return the response of a route that raises `error`."""
    app = FastAPI()
    register_error_handlers(app)

    @app.get("/")
    async def raise_error():
        raise error

    return TestClient(app, raise_server_exceptions=False).get("/")


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (ConflictError("{names} exist.", code="x", names=["a"]), (409, "x", {"names": ["a"]})),
        (ConflictError("From a plugin."), (409, "conflict", {})),
        (RateLimitedError("Over {limit}.", 1.5, code="y", limit=3), (429, "y", {"limit": 3})),
    ],
)
def test_a_leitai_error_keeps_its_message_code_and_params(error, expected):
    response = request_failing_route(error)

    assert parse_problem(response) == expected
    assert response.json()["detail"] == str(error)


def test_an_unexpected_error_has_a_code_and_hides_its_message():
    response = request_failing_route(ValueError("private text"))

    assert parse_problem(response) == (500, "internal_error", {})
    assert "private" not in response.text


def test_middleware_and_routing_errors_have_codes(start_server):
    server = start_server()
    client = server.create_client()
    oversized_body = b" " * (MAX_REQUEST_BYTES + 1)

    responses = [
        client.get("/session", headers={"Host": "other.example"}),
        client.get("/session", headers={"Origin": "http://other.example"}),
        client.get("/session?arena=%00"),
        client.post("/battles", content=oversized_body),
        client.post("/battles", content=iter([oversized_body])),
        client.get("/unknown"),
        client.put("/session"),
        httpx.get(f"{server.url}/assets/unknown.js"),
    ]

    assert [parse_problem(response) for response in responses] == [
        (403, "host_not_allowed", {}),
        (403, "origin_not_allowed", {}),
        (400, "url_contains_nul", {}),
        (413, "request_too_large", {"limit_mib": 1}),
        (413, "request_too_large", {"limit_mib": 1}),
        (404, "endpoint_not_found", {}),
        (405, "method_not_allowed", {}),
        (404, "not_found", {}),
    ]


def test_a_validation_error_names_the_field_in_its_params(start_server):
    response = start_server().create_client().post("/battles", json={})

    assert parse_problem(response) == (
        422,
        "request_validation_failed",
        {"errors": "body.prompt: Field required"},
    )


def test_each_permission_error_has_its_own_code(start_server):
    server = start_server()
    anonymous, voter = server.create_client(), server.create_client("voter")
    # The middleware rejects this body while FastAPI reads it.
    upload = json.dumps(["x" * MAX_REQUEST_BYTES])
    role_params = {"role": "admin", "arena": "main"}

    responses = [
        response
        for client in (anonymous, voter)
        for response in (
            client.get("/admin/voters"),
            client.get("/admin/models"),
            client.post("/votes", content=upload),
        )
    ]

    assert [parse_problem(response) for response in responses] == [
        (401, "role_sign_in_required", role_params),
        (401, "owner_sign_in_required", {}),
        (401, "admin_sign_in_required", {}),
        (403, "role_required", role_params),
        (403, "owner_required", {}),
        (403, "admin_required", {}),
    ]


def test_an_invite_only_site_asks_for_an_invitation(start_server):
    response = start_server(top_level='access = "invite"').create_client().get("/leaderboard")

    assert parse_problem(response) == (401, "invitation_required", {})
    assert response.headers["www-authenticate"] == "Bearer"
