"""The contract of the task queue, tested against the in-process queue and RabbitMQ."""

import asyncio
import threading
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from leitai.brokers.rabbitmq import TASK_QUEUE_NAME, RabbitQueue
from leitai.brokers.task_queue import LocalQueue
from tests.support.mock_provider import MockResponse
from tests.support.servers import wait_until
from tests.support.stack import CommandProcess

pytestmark = pytest.mark.slow

REFERENCE_ANSWER = "42"


@pytest.fixture(params=[(), ("rabbitmq",)], ids=["local", "rabbitmq"])
def queue_environment(request, enable_services):
    return enable_services(*request.param)


@pytest.fixture
async def queue(queue_environment):
    queue = RabbitQueue(queue_environment["LEITAI_AMQP_URL"]) if queue_environment else LocalQueue()
    yield queue
    await queue.close()


@asynccontextmanager
async def run_consumer(queue, handle_task, concurrency):
    consumer = asyncio.create_task(queue.consume_tasks(handle_task, concurrency))
    yield
    consumer.cancel()
    await asyncio.wait([consumer])


async def wait_until_async(predicate):
    await asyncio.to_thread(wait_until, predicate)


def start_evaluation(admin, prompt="Hello"):
    """Queue a battle that the model whose answer is `REFERENCE_ANSWER` wins, and return its id."""
    evaluation = {
        "model_a_id": "alpha",
        "model_b_id": "beta",
        "evaluation_method": "rule_based",
        "prompt": prompt,
        "reference": REFERENCE_ANSWER,
    }
    return admin.request_json("POST", "/evaluate", evaluation)["task_id"]


def assert_beta_wins(admin, task_id, timeout_seconds=40):
    """Wait for the task `task_id` to end, and assert that it is done with a verdict for `beta`."""

    def find_ended_task():
        task = admin.request_json("GET", f"/tasks/{task_id}")
        return None if task["status"] in ("queued", "running") else task

    task = wait_until(find_ended_task, timeout_seconds)
    assert (task["status"], task["winner"], task["source"]) == ("done", "model_b", "rules")


async def test_each_id_is_handled_once_within_the_concurrency_limit(queue):
    task_ids = [f"task-{index}" for index in range(20)]
    started_ids, resume_event = [], asyncio.Event()

    async def handle_task(task_id):
        started_ids.append(task_id)
        return await resume_event.wait()

    await queue.publish_tasks(task_ids)
    assert await queue.count_pending_tasks() == 20
    async with run_consumer(queue, handle_task, 3):
        await wait_until_async(lambda: len(started_ids) == 3)
        await asyncio.sleep(0.3)
        assert (len(started_ids), await queue.count_pending_tasks()) == (3, 17)
        resume_event.set()
        await wait_until_async(lambda: len(started_ids) >= 20)
    assert sorted(started_ids) == sorted(task_ids)


async def test_a_duplicate_of_an_id_that_is_being_handled_is_dropped(queue):
    started_ids = []

    async def handle_task(task_id):
        started_ids.append(task_id)
        await asyncio.Event().wait()

    async with run_consumer(queue, handle_task, 4):
        await queue.publish_tasks(["one", "one", "two"])
        await wait_until_async(lambda: "two" in started_ids)
    assert started_ids == ["one", "two"]


def test_a_task_that_keeps_failing_is_a_dead_letter_until_it_is_retried(
    queue_environment, start_server, mock_provider, run_cli
):
    mock_provider.set_responses("beta", MockResponse(status=503))
    server = start_server(tables="[arenas.other]")
    admin = server.create_client("admin")
    other_arena_admin = server.create_client("admin", "other-admin", "other")
    first_id, second_id = start_evaluation(admin, "One"), start_evaluation(admin, "Two")

    wait_until(lambda: len(admin.request_json("GET", "/admin/dead-letters")) == 2, 40)

    letters = admin.request_json("GET", "/admin/dead-letters")
    assert [letter["id"] for letter in letters] == [second_id, first_id]
    assert all(2 < letter["attempts"] < 6 and "503" in letter["error"] for letter in letters)
    assert second_id in run_cli("admin", "dead-letters").stdout
    assert other_arena_admin.request_json("GET", "/admin/dead-letters") == []
    assert other_arena_admin.request_json("POST", "/admin/dead-letters/retry", {}) == {"retried": 0}

    mock_provider.set_responses("beta", REFERENCE_ANSWER)
    retry_request = {"task_id": first_id}
    assert admin.request_json("POST", "/admin/dead-letters/retry", retry_request) == {"retried": 1}
    assert_beta_wins(admin, first_id)
    assert admin.post("/admin/dead-letters/retry", json=retry_request).status_code == 409
    assert "1" in run_cli("admin", "retry").stderr
    assert_beta_wins(admin, second_id)
    assert admin.request_json("GET", "/admin/dead-letters") == []


def test_a_stopping_worker_finishes_its_task_first(
    queue_environment, start_server, mock_provider, tmp_path
):
    resume_event = threading.Event()
    # Several chunks, so that the reply pauses until `resume_event` is set.
    paused_response = MockResponse(f"The answer is {REFERENCE_ANSWER}", resume_event=resume_event)
    mock_provider.set_responses("beta", paused_response)
    admin = start_server("--no-background").create_client("admin")
    task_id = start_evaluation(admin)
    with CommandProcess(tmp_path, "worker") as worker:
        wait_until(lambda: len(mock_provider.requests) == 2)
        threading.Timer(1, resume_event.set).start()
        worker.stop()
    assert_beta_wins(admin, task_id, timeout_seconds=0)
    assert Counter(body["model"] for body in mock_provider.requests) == {"alpha": 1, "beta": 1}


async def test_rabbitmq_redelivers_confirmed_but_unacknowledged_ids_after_a_crash(
    enable_services, rabbitmq
):
    queue, handled_ids = RabbitQueue(rabbitmq.url), []
    await asyncio.to_thread(enable_services, "rabbitmq")

    async def handle_task_forever(task_id):
        handled_ids.append(task_id)
        await asyncio.Event().wait()

    await queue.publish_tasks(["delivered", "pending"])
    async with run_consumer(queue, handle_task_forever, 1):
        await wait_until_async(lambda: handled_ids)
        rabbitmq.kill()
    await asyncio.to_thread(rabbitmq.start)

    async def handle_task(task_id):
        handled_ids.append(task_id)
        return True

    async with run_consumer(queue, handle_task, 1):
        await wait_until_async(lambda: sorted(handled_ids) == ["delivered", "delivered", "pending"])
    await queue.close()


def test_tasks_are_executed_after_the_rabbitmq_queue_is_deleted(
    enable_services, rabbitmq, start_server, mock_provider
):
    enable_services("rabbitmq")
    mock_provider.set_responses("beta", REFERENCE_ANSWER)
    admin = start_server().create_client("admin")
    assert_beta_wins(admin, start_evaluation(admin))

    rabbitmq.run_on_channel(lambda channel: channel.queue_delete(TASK_QUEUE_NAME))

    assert_beta_wins(admin, start_evaluation(admin, "Again"))
