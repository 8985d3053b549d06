"""Tests generated from the OpenAPI document, so that they cover every new route."""

import re
import subprocess
import sys

import pytest

from leitai.server.app import create_api

ROLE_ORDER = ["anyone", "voter", "expert", "admin", "owner"]
# The lowest role for each route, by the first pattern that matches.
MIN_ROLE_BY_PATH_PATTERN = {
    r"/healthz|/readyz|/metrics|/api/v1/session": "anyone",
    r"/api/v1/battles/.*/confirmation": "admin",
    r"/api/v1/(battles|leaderboard|dashboard).*": "voter",
    r"/api/v1/(stored-battles.*|judges)": "voter",
    r"/api/v1/review(?!/notes).*": "expert",
    r"/api/v1/admin/(arenas|models|trials|voters/).*": "owner",
    r".*": "admin",
}
OPERATIONS = [
    (method.upper(), path)
    for path, methods in create_api().openapi()["paths"].items()
    for method in methods
]


def test_no_two_schemas_share_a_name():
    """FastAPI prefixes colliding schema names with their module paths, joined by `__`."""
    names = create_api().openapi()["components"]["schemas"]
    assert "Board" in names and [name for name in names if "__" in name] == []


@pytest.mark.parametrize("access", ["invite", "public", "local"])
def test_every_route_authorizes_exactly_the_expected_roles(start_server, access):
    """This tests authorization only, not what a route does.

    The requests have placeholder ids and empty bodies, so 404 and 422 count as authorized. Beyond
    that, no response may be a 5xx, and every error has to be a problem document with a code.
    """
    server = start_server(
        top_level=f'access = "{access}"', tables="[arenas.target]\n[arenas.other]"
    )
    roles = ("voter", "expert", "admin")
    # With local access, every client is a voter in every arena.
    outsider_role = "voter" if access == "local" else "anyone"
    clients = [
        ("no token", outsider_role, server.create_client()),
        *(
            (f"target {role}", role, server.create_client(role, f"target {role}", "target"))
            for role in roles
        ),
        *(
            (f"other {role}", outsider_role, server.create_client(role, f"other {role}", "other"))
            for role in roles
        ),
        ("owner", "owner", server.create_client("admin", "owner")),
    ]
    mismatches = []
    for method, path in OPERATIONS:
        min_role = next(
            role
            for pattern, role in MIN_ROLE_BY_PATH_PATTERN.items()
            if re.fullmatch(pattern, path)
        )
        url = server.url + re.sub(r"\{.*?\}", "1", path)
        for client_name, client_role, client in clients:
            client.cookies.clear()
            response = client.request(method, url, params={"arena": "target"}, json={})
            status = response.status_code
            assert not response.is_error or response.json()["code"], (method, path)
            is_authorized = status not in (401, 403)
            if status >= 500 or is_authorized != (
                ROLE_ORDER.index(client_role) >= ROLE_ORDER.index(min_role)
            ):
                mismatches.append((method, path, client_name, status))
    assert len(OPERATIONS) > 25 and mismatches == []


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("filter_mode", ["exclude", "include"])
def test_schemathesis_finds_no_server_error(start_server, tmp_path, filter_mode):
    server = start_server("--workers", "1")
    owner = server.create_client("admin", "owner")
    owner.submit_vote(owner.create_answered_battle())
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/api/v1/openapi.json"]
    options = "--checks not_a_server_error --max-examples 25 --seed 1 --phases coverage,fuzzing"
    # These operations run separately, because they can revoke the token that the test uses.
    options += f" --{filter_mode}-operation-id-regex ^(revoke|block_voter|erase_voter)$"
    result = subprocess.run(
        [*command, *options.split(), "-H", f"Authorization: Bearer {server.create_token('admin')}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"\d{2,} generated", result.stdout), result.stdout
