"""Tokens from an OpenID Connect issuer, served by a local mock."""

import json
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from jwt.algorithms import RSAAlgorithm

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))


@pytest.fixture
def issuer_url(tmp_path_factory):
    """Serve a discovery document and a key set that holds `KEY`, and yield the URL."""
    directory = tmp_path_factory.mktemp("issuer")
    handler = partial(SimpleHTTPRequestHandler, directory=directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        (directory / ".well-known").mkdir()
        (directory / ".well-known/openid-configuration").write_text(
            json.dumps({"jwks_uri": f"{url}/keys"})
        )
        key = RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "one"}
        (directory / "keys").write_text(json.dumps({"keys": [key]}))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield url
        server.shutdown()


def test_only_valid_tokens_from_the_issuer_are_accepted(start_server, issuer_url):
    oidc_table = (
        f'[oidc]\nissuer = "{issuer_url}"\naudience = "leitai"\nroles.clinicians = "expert"'
    )
    server = start_server(top_level='access = "invite"', tables=f"[arenas.closed]\n{oidc_table}")

    def create_oidc_client(key=KEY, algorithm="RS256", kid="one", **claim_overrides):
        claims = {
            "iss": issuer_url,
            "aud": "leitai",
            "sub": "7",
            "exp": time.time() + 600,
        } | claim_overrides
        client = server.create_client()
        token = jwt.encode(claims, key and jwt.Key.load(key, algorithm), algorithm, {"kid": kid})
        client.headers["Authorization"] = f"Bearer {token}"
        return client

    battle_id = create_oidc_client().create_answered_battle()
    assert create_oidc_client(email="again").submit_vote(battle_id)["excluded"] is None
    assert create_oidc_client(sub="8").get(f"/battles/{battle_id}").status_code == 404
    session = create_oidc_client(groups=["clinicians"], email="li@example.com").request_json(
        "GET", "/session"
    )
    assert session["voter"]["name"] == "li@example.com"
    assert [(arena["name"], arena["role"]) for arena in session["arenas"]] == [("main", "expert")]
    for rejected_client in (
        create_oidc_client(OTHER_KEY),
        create_oidc_client(kid="two"),
        create_oidc_client(aud="another"),
        create_oidc_client(iss="http://127.0.0.1:1"),
        create_oidc_client(exp=time.time() - 60),
        create_oidc_client(None, "none"),
        create_oidc_client("x" * 64, "HS256"),
        create_oidc_client(ec.generate_private_key(ec.SECP256R1()), "ES256"),
    ):
        assert rejected_client.get("/leaderboard").status_code == 401
