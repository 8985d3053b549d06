"""Invitations, tokens, access modes and rate limits, tested through the server."""

import pytest

from tests.support.servers import wait_until

INVITE_ACCESS = 'access = "invite"'
TWO_ARENAS = "[arenas.medical]\n[arenas.open]\npublic = true"


def sign_in(client, token):
    return client.post("/session", json={"token": token})


def fetch_role_by_arena(client):
    return {
        arena["name"]: arena["role"] for arena in client.request_json("GET", "/session")["arenas"]
    }


def test_an_invitation_admits_one_voter_until_it_is_revoked(start_server):
    server = start_server(top_level=INVITE_ACCESS, tables=TWO_ARENAS)
    admin, guest = server.create_client("admin"), server.create_client()
    assert guest.request_json("GET", "/session") == {
        "access": "invite",
        "voter": None,
        "arenas": [],
    }
    assert guest.get("/leaderboard").status_code == 401
    invitation = admin.request_json(
        "POST", "/admin/invitations", {"role": "expert", "name": "Dr Li"}
    )
    assert invitation["link"] == f"{server.url}/join#{invitation['token']}"
    bearer_headers = {"Authorization": f"Bearer {invitation['token']}"}
    assert guest.get("/leaderboard", headers=bearer_headers).status_code == 401

    assert sign_in(guest, invitation["token"]).json()["voter"]["name"] == "Dr Li"
    assert sign_in(guest, invitation["token"]).is_success
    assert sign_in(server.create_client(), invitation["token"]).status_code == 401
    assert guest.submit_vote(guest.create_answered_battle())["excluded"] is None
    assert guest.get("/leaderboard?arena=medical").status_code == 403
    second_invitation = admin.request_json("POST", "/admin/invitations", {}, arena="medical")
    sign_in(guest, second_invitation["token"])
    assert fetch_role_by_arena(guest) == {"main": "expert", "medical": "voter"}

    admin.request_json("DELETE", f"/admin/admissions/{invitation['id']}")
    assert fetch_role_by_arena(guest) == {"medical": "voter"}


def test_links_and_tokens_expire_and_are_revoked_from_the_command_line(start_server, run_cli):
    server = start_server(top_level=f'{INVITE_ACCESS}\nurl = "https://arena.example"')
    link = run_cli("admin", "invite", "--days", "0").stdout.strip()
    assert link.startswith("https://arena.example/join#")
    assert "expired" in sign_in(server.create_client(), link.partition("#")[2]).json()["detail"]
    assert (
        "Secure"
        in sign_in(server.create_client(), server.create_token("voter")).headers["set-cookie"]
    )

    voter = server.create_client("voter", "Sam")
    voter.fetch_leaderboard()
    [line] = (line for line in run_cli("admin", "admissions").stdout.splitlines() if "Sam" in line)
    run_cli("admin", "revoke", line.split()[0])
    wait_until(lambda: voter.get("/leaderboard").status_code == 401)
    assert "revoked" in voter.get("/leaderboard").json()["detail"]


def test_an_arena_admin_cannot_list_or_revoke_admissions_outside_the_arena(start_server):
    server = start_server(top_level=INVITE_ACCESS, tables=TWO_ARENAS)
    owner, admin = (
        server.create_client("admin", "owner"),
        server.create_client("admin", "chief", "medical"),
    )
    other_arena_invitation_id = owner.request_json("POST", "/admin/invitations", {})["id"]
    [site_wide_grant] = owner.request_json("GET", "/admin/admissions")["grants"]

    assert [
        grant["name"] for grant in admin.request_json("GET", "/admin/admissions")["grants"]
    ] == ["chief"]
    for admission_id in (other_arena_invitation_id, site_wide_grant["id"]):
        assert admin.delete(f"/admin/admissions/{admission_id}").status_code == 404


def test_public_access_opens_only_the_public_arenas(start_server):
    server = start_server(top_level='access = "public"', tables=TWO_ARENAS)
    voter = server.create_client()
    battle_id = voter.create_answered_battle()
    assert fetch_role_by_arena(voter) == {"main": "voter", "open": "voter"}
    assert voter.get("/leaderboard?arena=medical").status_code == 401
    assert voter.get(f"/battles/{battle_id}?arena=open").status_code == 404
    assert voter.get("/leaderboard?intervals=bootstrap").status_code == 403


def test_a_blocked_voter_is_rejected_until_unblocked(start_server):
    server = start_server(top_level=INVITE_ACCESS)
    owner, voter = server.create_client("admin"), server.create_client("voter", "Sam")
    for blocked, status in [(True, 403), (False, 200)]:
        owner.request_json("PATCH", "/admin/voters/Sam", {"blocked": blocked})
        assert voter.get("/leaderboard").status_code == status


@pytest.mark.parametrize(
    ("proxies", "statuses"), [("[]", [201, 201, 429]), ('["127.0.0.1"]', [201, 201, 201])]
)
def test_forwarded_addresses_are_trusted_only_from_a_configured_proxy(
    start_server, proxies, statuses
):
    top_level_settings = (
        f'access = "public"\ntrusted_proxies = {proxies}\nlimits.address_per_day = 2'
    )
    server = start_server(top_level=top_level_settings)
    forwarded_headers = [{"X-Forwarded-For": f"192.0.2.{index}"} for index in range(3)]
    responses = [
        server.create_client().post("/battles", json={"prompt": "Hi"}, headers=headers)
        for headers in forwarded_headers
    ]

    assert [response.status_code for response in responses] == statuses
    files = [path for path in server.directory.rglob("*") if path.is_file()]
    assert not any(b"192.0.2" in path.read_bytes() for path in files)


def test_default_limits_apply_to_battles_but_not_to_admin_votes_or_cached_reads(start_server):
    server = start_server(top_level='access = "public"')
    voter, admin = server.create_client(), server.create_client("admin")
    responses = [voter.post("/battles", json={"prompt": "Hi"}) for _ in range(13)]
    assert [response.status_code for response in responses] == [201] * 12 + [429]
    assert 0 < int(responses[-1].headers["retry-after"]) <= 60
    assert responses[-1].json()["code"] == "rate_limit_exceeded"
    assert responses[-1].json()["params"].items() >= {"limit": 12, "period": "minute"}.items()

    for _ in range(70):
        admin.request_json("POST", "/votes", {"model_a": "x", "model_b": "y", "winner": "tie"})
        voter.fetch_leaderboard()


def test_the_daily_token_budget_stops_new_and_already_created_battles(start_server, mock_provider):
    server = start_server(top_level='access = "public"\nlimits.daily_tokens = 500')
    mock_provider.set_responses("alpha", "Short.")
    voter = server.create_client()
    pending_battle_id = voter.start_battle()
    voter.create_answered_battle()
    voter.create_answered_battle("word " * 2000)

    response = voter.post("/battles", json={"prompt": "Hi"})
    assert response.status_code == 429 and "daily token budget" in response.json()["detail"]
    assert voter.get(f"/battles/{pending_battle_id}/stream").status_code == 429
    assert len(mock_provider.requests) == 4
