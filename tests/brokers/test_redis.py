"""Ratings, sessions and rate limits, with Redis, without it, and while it fails."""

import json
import signal
import time

import pytest

from tests.support.servers import wait_until
from tests.support.traffic import (
    compute_offline_elo,
    extract_ratings,
    generate_votes,
    read_redis_elo,
    recompute_leaderboard,
)

pytestmark = pytest.mark.slow

PUBLIC_ACCESS_TOML = 'access = "public"\n[limits]\nvoter_per_minute = 3'


@pytest.mark.parametrize("services", [(), ("redis",), ("kafka",), ("redis", "kafka")], ids="+".join)
def test_ratings_follow_the_log_through_every_kind_of_change(
    start_server, enable_services, redis, services
):
    enable_services(*services)
    server = start_server(tables="[arenas.main.elo]\nk = 8")
    admin = server.create_client("admin")
    previous_ratings = []

    def assert_ratings_match_log():
        with server.open_test_site() as site:
            leaderboard_by_method = {
                method: recompute_leaderboard(site, method) for method in ("bt", "elo")
            }
        elo = extract_ratings(leaderboard_by_method["elo"])
        if "redis" in services:
            wait_until(lambda: read_redis_elo(redis) == elo)
        for method, leaderboard in leaderboard_by_method.items():
            expected = pytest.approx(extract_ratings(leaderboard), abs=1e-9)
            wait_until(
                lambda method=method, expected=expected: (
                    extract_ratings(admin.fetch_leaderboard(method=method)) == expected
                )
            )
        assert elo not in previous_ratings
        previous_ratings.append(elo)

    verdicts = [vote | {"source": "referee"} for vote in generate_votes(40, "judged")]
    biased_votes = [
        vote | {"voter": "bo", "winner": "model_a"} for vote in generate_votes(30, "bo")
    ]
    for votes in (verdicts, generate_votes(200), biased_votes, generate_votes(50, "later")):
        admin.request_json("POST", "/votes", votes)
        assert_ratings_match_log()
    with server.open_test_site() as site:
        voter = site.datastore.catalog.compute_pseudonym("bo")
    for exclusion in ({"position": 45}, {"voter": voter}, {"position": 250, "excluded": False}):
        admin.request_json(
            "POST", "/admin/exclusions", {"excluded": True, "reason": "test"} | exclusion
        )
        assert_ratings_match_log()
    for change in ({"merged_into": "m2"}, {"merged_into": None, "name": "renamed"}):
        admin.request_json("PATCH", "/admin/models/m1", change)
        assert_ratings_match_log()


def test_a_voter_flagged_by_screening_is_removed_from_the_live_elo(
    start_server, enable_services, redis
):
    enable_services("redis")
    server = start_server()
    voter = server.create_client()
    server.create_client("admin").request_json("POST", "/votes", generate_votes(100))
    voter.submit_vote(voter.create_answered_battle())
    wait_until(lambda: "alpha" in read_redis_elo(redis))

    for index in range(40):
        voter.submit_vote(voter.create_answered_battle(f"Question {index}"))

    wait_until(lambda: read_redis_elo(redis) == compute_offline_elo(generate_votes(100)))


def test_the_sorted_set_holds_the_top_hundred_and_is_rebuilt_after_eviction(
    start_server, enable_services, redis
):
    enable_services("redis")
    votes = generate_votes(2000, model_count=130)
    start_server(tables="[arenas.wide]").create_client("admin", arena="wide").request_json(
        "POST", "/votes", votes
    )
    top_ratings = dict(sorted(compute_offline_elo(votes).items(), key=lambda item: item[1])[-100:])

    wait_until(lambda: read_redis_elo(redis, "wide") == top_ratings)
    for evict in (redis.client.flushall, lambda: redis.client.delete("leaderboard:current:wide")):
        evict()
        wait_until(lambda: read_redis_elo(redis, "wide") == top_ratings)


def test_the_publisher_resumes_from_redis_and_a_replica_serves_its_leaderboard(
    start_server, enable_services, redis
):
    enable_services("redis")
    admin = start_server().create_client("admin")
    admin.request_json("POST", "/votes", generate_votes(300))
    wait_until(lambda: read_redis_elo(redis) == compute_offline_elo(generate_votes(300)))
    state = json.loads(redis.client.hget("leaderboard:snapshot:main", "state"))
    state["elo"]["ratings"]["m0"] = 5000
    redis.client.hset("leaderboard:snapshot:main", "state", json.dumps(state))

    admin.request_json("POST", "/votes", {"model_a": "m1", "model_b": "m2", "winner": "tie"})

    wait_until(lambda: read_redis_elo(redis)["m0"] == 5000)
    assert extract_ratings(admin.fetch_leaderboard(method="elo"))["m0"] == 5000


def test_a_snapshot_of_another_site_is_never_served(start_server, enable_services, redis, tmp_path):
    enable_services("redis")
    server = start_server("--workers", "1")
    server.create_client("admin").request_json("POST", "/votes", generate_votes(50))
    wait_until(lambda: read_redis_elo(redis))
    server.kill()
    with server.open_test_site() as site, site.datastore.database.begin_transaction() as connection:
        connection.exec_driver_sql("UPDATE site SET salt = 'another'")
        connection.exec_driver_sql("UPDATE votes SET winner = 'tie' WHERE position < 20")

    admin = start_server("--no-background").create_client("admin")

    assert extract_ratings(admin.fetch_leaderboard(method="elo")) != read_redis_elo(redis)


@pytest.mark.parametrize("services", [(), ("redis",)], ids="+".join)
def test_rate_limits_and_revocations_apply_across_servers(start_server, enable_services, services):
    enable_services(*services)
    first_server, second_server = (
        start_server(top_level=PUBLIC_ACCESS_TOML),
        start_server(top_level=PUBLIC_ACCESS_TOML),
    )
    first_client, second_client = (
        first_server.create_client("voter", "vi"),
        second_server.create_client(),
    )
    second_client.headers = first_client.headers

    def post_battles(*clients):
        return [client.post("/battles", json={"prompt": "Hi"}).status_code for client in clients]

    assert post_battles(first_client, first_client, first_client, first_client) == [
        201,
        201,
        201,
        429,
    ]
    assert post_battles(second_client) == [429 if services else 201]
    first_server.create_client("admin").request_json("PATCH", "/admin/voters/vi", {"blocked": True})
    assert first_client.get("/leaderboard").status_code == 403
    wait_until(lambda: second_client.get("/leaderboard").status_code == 403, 3)


def test_a_session_that_was_altered_in_redis_is_ignored(start_server, enable_services, redis):
    enable_services("redis")
    first_server, second_server = start_server(), start_server()
    token = first_server.create_token("voter")
    headers = {"Authorization": f"Bearer {token}"}
    wait_until(
        lambda: (
            first_server.create_client().get("/session", headers=headers)
            and redis.client.keys("sess*")
        )
    )
    [key] = redis.client.keys("session:*")
    entry = redis.client.execute_command("GET", key, NEVER_DECODE=True)
    assert token not in key and token.encode() not in entry and b'"voter"]' in entry

    redis.client.set(key, entry.replace(b'"voter"]', b'"admin"]'))

    assert second_server.create_client().post("/votes", json=[], headers=headers).status_code == 403


@pytest.mark.parametrize("fault_signal", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_voting_reading_and_rate_limits_work_during_a_redis_outage(
    start_server, enable_services, redis, fault_signal
):
    enable_services("redis")
    server = start_server(top_level=PUBLIC_ACCESS_TOML)
    admin, voter = server.create_client("admin"), server.create_client("voter")
    redis.signal_process_tree(fault_signal)
    try:
        started_at = time.monotonic()
        for vote in generate_votes(30):
            admin.request_json("POST", "/votes", vote)
            admin.fetch_leaderboard()
        statuses = [voter.post("/battles", json={"prompt": "Hi"}).status_code for _ in range(4)]
        # Without the circuit breaker, a 0.5 s timeout per call would take far longer.
        assert time.monotonic() - started_at < 10
        assert statuses == [201, 201, 201, 429]
        admin.wait_for_leaderboard(30)
        assert admin.get(f"{server.url}/readyz").status_code == 200
        assert 'leitai_service_up{service="redis"} 0' in admin.get(f"{server.url}/metrics").text
    finally:
        redis.kill()
        redis.start()
    wait_until(lambda: read_redis_elo(redis) == compute_offline_elo(generate_votes(30)))
