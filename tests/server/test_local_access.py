"""The default, local access: host and origin checks, tokens, and the secrecy of API keys."""

import stat

import httpx
import jwt
import pytest

from tests.support.mock_provider import MockResponse
from tests.support.servers import build_arena_toml

VOTE = {"model_a": "x", "model_b": "y", "winner": "tie"}


def test_foreign_hosts_and_origins_are_rejected(start_server):
    server = start_server()
    client = server.create_client()
    for host in ("localhost:1", "127.0.0.1", "[::1]:8000"):
        assert client.get("/leaderboard", headers={"Host": host}).status_code == 200
    for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80"):
        assert client.get("/leaderboard", headers={"Host": host}).status_code == 403
    for origin, status in [
        ("http://evil.example", 403),
        ("null", 403),
        ("http://127.0.0.1:1", 403),
        (server.url, 201),
    ]:
        response = client.post("/battles", json={"prompt": "Hi"}, headers={"Origin": origin})
        assert response.status_code == status
    assert (
        "HttpOnly" in response.headers["set-cookie"]
        and "SameSite" in response.headers["set-cookie"]
    )
    assert "script-src 'self';" in httpx.get(server.url).headers["content-security-policy"]


def test_local_access_does_not_listen_beyond_loopback(run_cli):
    assert 'access = "invite"' in run_cli("serve", "--host", "0.0.0.0", status=2).stderr


def test_admin_requests_need_a_token_signed_with_the_private_secret(start_server, run_cli):
    server = start_server()
    token = run_cli("token", "--role", "admin", "--name", "ci").stdout.strip()
    claims = jwt.decode(token, options={"verify_signature": False})

    def get_vote_status(token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return server.create_client().post("/votes", json=VOTE, headers=headers).status_code

    assert get_vote_status(token) == 201
    assert (
        get_vote_status(None)
        == get_vote_status("nonsense")
        == get_vote_status(server.create_token("admin", days=-1))
        == 401
    )
    wrong_secret_token = jwt.encode(claims, jwt.Key.load("x" * 64, "HS256"))
    assert (
        get_vote_status(wrong_secret_token)
        == get_vote_status(jwt.encode(claims, None, "none"))
        == 401
    )
    assert (
        get_vote_status(server.create_token("voter", "ci"))
        == get_vote_status(server.create_token("expert"))
        == 403
    )
    assert stat.S_IMODE((server.directory / ".leitai/secret").stat().st_mode) == 0o600


@pytest.mark.sqlite
def test_an_api_key_is_sent_to_the_provider_and_never_shown_or_stored(
    tmp_path, start_server, mock_provider, run_cli
):
    key = "sk-never-to-be-seen"
    mock_provider.set_responses("alpha", MockResponse(f"Bad key {key}", status=401))
    toml_sections = {"provider": 'api_key_env = "LAB_KEY"'}
    (tmp_path / "leitai.toml").write_text(build_arena_toml(mock_provider.url, **toml_sections))
    assert "LAB_KEY" in run_cli("serve", "--port", "0", status=2).stderr

    voter = start_server(env={"LAB_KEY": key}, **toml_sections).create_client()
    events = list(voter.iter_battle_events(voter.start_battle()))

    assert mock_provider.request_headers[0]["Authorization"] == f"Bearer {key}"
    assert events[-1][0] == "error" and key not in str(events)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) > 3 and not any(key.encode() in path.read_bytes() for path in files)
