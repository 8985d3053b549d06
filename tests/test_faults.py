"""Fault injection: each component of the full stack is killed and restarted under load."""

import asyncio
import time
from collections import Counter
from functools import partial

import aiohttp
import pytest
from sqlalchemy import text

from tests.support.kafka_topics import KafkaTopicClient, parse_message_bodies
from tests.support.mock_provider import MockProviderServer, MockResponse
from tests.support.runs import JUDGE_TOML, generate_mock_reply, write_config
from tests.support.servers import wait_until
from tests.support.stack import DeploymentStack
from tests.support.traffic import (
    compute_offline_elo,
    extract_ratings,
    generate_votes,
    read_redis_elo,
    recompute_leaderboard,
)

VOTE_COUNT = 10_000
TASK_COUNT = 500
INBOUND_VOTES_PER_FAULT = 50
SENDER_COUNT = 16
REDIS_FLUSH = "redis flush"
# Every fault except `REDIS_FLUSH` is the name of the component to kill.
FAULTS = (
    *("replica-1", "worker-1", "rater-1", "redis", "rabbitmq", "postgres"),
    *("replica-2", "worker-2", "rater-2", REDIS_FLUSH, "nginx", "kafka"),
)
# The error statuses that a client may receive during each fault. None is a connection error.
ALLOWED_ERRORS_BY_FAULT = {
    "postgres": {503},
    "nginx": {None},
    "replica-1": {502, None},
    "replica-2": {502, None},
}
# No request succeeds without these components, so they restart once requests have failed.
CRITICAL_COMPONENTS = ("postgres", "nginx")


class TrafficGenerator:
    """Retries each request until it is acknowledged, and never resends it after that."""

    def __init__(self, stack):
        self._stack = stack
        self._headers = {"Authorization": f"Bearer {stack.replicas[0].create_token('admin')}"}
        self.accepted_task_ids = []

    async def send_during_fault(self, fault, requests):
        """Send `requests`, and inject `fault` when a third of them have been acknowledged."""
        self.error_counts = Counter()
        self._acknowledged_count = 0
        pending_requests = iter(requests)
        async with (
            asyncio.timeout(120),
            aiohttp.ClientSession(self._stack.url, headers=self._headers) as session,
            asyncio.TaskGroup() as task_group,
        ):
            for _ in range(SENDER_COUNT):
                task_group.create_task(self._send_with_retries(session, pending_requests))
            await wait_until_async(lambda: self._acknowledged_count > len(requests) / 3)
            if fault == REDIS_FLUSH:
                self._stack.components["redis"].client.flushall()
                return
            component = self._stack.components[fault]
            component.kill()
            if fault in CRITICAL_COMPONENTS:
                await wait_until_async(lambda: self.error_counts.total() > 50)
            else:
                await wait_until_async(lambda: self._acknowledged_count == len(requests))
            await asyncio.to_thread(component.start)

    async def _send_with_retries(self, session, pending_requests):
        for request in pending_requests:
            while (status := await self._send_request(session, *request)) not in (200, 201, 202):
                self.error_counts[status] += 1
                await asyncio.sleep(0.1)
            self._acknowledged_count += 1

    async def _send_request(self, session, method, path, body):
        """Return the response's status, or None after a connection error."""
        try:
            async with session.request(method, f"/api/v1{path}", json=body) as response:
                if response.status == 202:
                    self.accepted_task_ids.append((await response.json())["task_id"])
                return response.status
        except aiohttp.ClientError:
            return None


async def wait_until_async(predicate):
    while not predicate():  # noqa: ASYNC110
        await asyncio.sleep(0.005)


def generate_requests():
    """Yield single votes, interleaved with tasks and with reads of both leaderboards."""
    task = {"model_a_id": "alpha", "model_b_id": "beta", "evaluation_method": "referee"}
    for index, vote in enumerate(generate_votes(VOTE_COUNT, model_count=20)):
        yield "POST", "/votes", vote
        if index % (VOTE_COUNT // TASK_COUNT) == 0:
            yield "POST", "/evaluate", task | {"prompt": f"Question {index}"}
        if index % 50 == 0:
            yield "GET", f"/leaderboard?method={'elo' if index % 100 else 'bt'}", None


def fetch_rows(site, query):
    with site.datastore.database.connect() as connection:
        return connection.execute(text(query)).all()


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_no_vote_or_task_is_lost_or_duplicated_when_any_component_is_killed(tmp_path):
    slow_provider = MockProviderServer(
        lambda body: MockResponse(generate_mock_reply(body), delay=0.2), record=False
    )
    with slow_provider:
        tables = f"{JUDGE_TOML}[arenas.main.review]\nshare = 0.001\nunsure_below = 0"
        write_config(tmp_path, slow_provider, tables=tables, top_level='access = "invite"')
        with DeploymentStack(tmp_path) as stack, stack.replicas[0].open_test_site() as site:
            traffic = TrafficGenerator(stack)
            admin = stack.create_client("admin")
            topics = KafkaTopicClient(stack.environment)
            requests = list(generate_requests())
            inbound_vote = {"model_a": "m1", "model_b": "m2", "winner": "tie"}
            for index, fault in enumerate(FAULTS):
                start_time = time.monotonic()
                topics.produce_votes(*[inbound_vote] * INBOUND_VOTES_PER_FAULT)
                start, stop = (len(requests) * n // len(FAULTS) for n in (index, index + 1))
                asyncio.run(traffic.send_during_fault(fault, requests[start:stop]))
                elapsed_seconds = time.monotonic() - start_time
                print(f"{fault}: {elapsed_seconds:.1f} s, {dict(traffic.error_counts)}")
                allowed_errors = ALLOWED_ERRORS_BY_FAULT.get(fault, set())
                assert traffic.error_counts.keys() <= allowed_errors, fault
                if index % 4 == 0:
                    exclusion = {
                        "position": 1 + index,
                        "excluded": True,
                        "reason": "force a replay",
                    }
                    admin.request_json("POST", "/admin/exclusions", exclusion)

            assert_tasks_completed_once(site, admin, traffic.accepted_task_ids)
            assert_votes_stored_once_and_published(site, topics)
            assert_ratings_match_vote_log(site, stack)


def assert_tasks_completed_once(site, admin, accepted_task_ids):
    wait_until(lambda: not fetch_rows(site, "SELECT id FROM tasks WHERE due IS NOT NULL"), 120)
    tasks = fetch_rows(site, "SELECT id, status, battle_id, attempt FROM tasks")
    assert len(set(accepted_task_ids)) == TASK_COUNT
    assert set(accepted_task_ids) <= {task.id for task in tasks}
    assert {task.status for task in tasks} == {"done"}
    assert any(task.attempt > 1 for task in tasks), "No fault interrupted a running task."
    verdicts = fetch_rows(site, "SELECT battle_id FROM votes WHERE source = 'referee'")
    judged_battle_ids = sorted(verdict.battle_id for verdict in verdicts)
    assert judged_battle_ids == sorted({task.battle_id for task in tasks})
    for task_id in accepted_task_ids[::10]:
        assert admin.request_json("GET", f"/tasks/{task_id}")["winner"]


def assert_votes_stored_once_and_published(site, topics):
    fetch_inbound = partial(fetch_rows, site, "SELECT key FROM votes WHERE key LIKE 'sent:kafka:%'")
    expected_inbound_count = INBOUND_VOTES_PER_FAULT * len(FAULTS)
    wait_until(lambda: len(fetch_inbound()) >= expected_inbound_count, 60)
    vote_log = fetch_rows(site, "SELECT position, key, winner FROM votes ORDER BY position")
    assert [vote.position for vote in vote_log] == list(range(1, len(vote_log) + 1))
    stored_votes = [
        (vote.key, vote.winner) for vote in vote_log if (vote.key or "").startswith("sent:vote")
    ]
    sent_votes = [
        (f"sent:{vote['id']}", vote["winner"])
        for vote in generate_votes(VOTE_COUNT, model_count=20)
    ]
    assert sorted(stored_votes) == sorted(sent_votes)

    def extract_unique_votes(messages):
        votes = (body for body in parse_message_bodies(messages) if body["type"] == "vote")
        return list(dict.fromkeys((vote["position"], vote["winner"]) for vote in votes))

    messages = topics.consume_messages(
        "votes", lambda messages: len(extract_unique_votes(messages)) >= len(vote_log)
    )
    assert extract_unique_votes(messages) == [(vote.position, vote.winner) for vote in vote_log]
    assert len(fetch_inbound()) == expected_inbound_count


def assert_ratings_match_vote_log(site, stack):
    rated_votes = fetch_rows(
        site,
        """SELECT a.name AS model_a, b.name AS model_b, winner FROM votes
           JOIN versions va ON va.id = version_a JOIN models a ON a.id = va.model_id
           JOIN versions vb ON vb.id = version_b JOIN models b ON b.id = vb.model_id
           WHERE source IS NULL AND position NOT IN (SELECT position FROM amendments)
           ORDER BY position""",
    )
    expected_elo = compute_offline_elo([vote._asdict() for vote in rated_votes])
    wait_until(lambda: read_redis_elo(stack.components["redis"]) == expected_elo, 60)
    for replica in stack.replicas:
        voter = replica.create_client("voter")
        elo_leaderboard = voter.wait_for_leaderboard(len(rated_votes), method="elo")
        assert extract_ratings(elo_leaderboard) == expected_elo
        expected_ratings = extract_ratings(recompute_leaderboard(site, "bt"))
        leaderboard = voter.wait_for_leaderboard(len(rated_votes))
        assert extract_ratings(leaderboard) == pytest.approx(expected_ratings, abs=1e-6)
