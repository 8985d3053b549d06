"""The vote relay and the inbound consumer, on a real Kafka broker."""

import json

import pytest

from leitai.brokers.kafka import KafkaSubscription
from leitai.votes import ingestion
from leitai.votes import kafka as kafka_votes
from tests.support.kafka_topics import KafkaTopicClient, parse_message_bodies
from tests.support.servers import wait_until
from tests.support.traffic import generate_votes

pytestmark = pytest.mark.slow


def test_subscribers_receive_each_log_in_order_without_text(
    start_server, enable_services, monkeypatch
):
    monkeypatch.setattr(kafka_votes, "_RELAY_BATCH_SIZE", 7)
    topics = KafkaTopicClient(enable_services("kafka"))
    server = start_server(tables="[arenas.other]")
    admin = server.create_client("admin")
    first_vote = {
        "model_a": "通义",
        "model_b": "m1",
        "winner": "tie",
        "time": "2026-01-02T03:04:05Z",
    }
    admin.request_json(
        "POST", "/votes", [first_vote | {"prompt": "private", "voter": "Vi"}, *generate_votes(49)]
    )
    admin.request_json(
        "POST", "/admin/exclusions", {"position": 50, "excluded": True, "reason": "private"}
    )
    admin.request_json("POST", "/votes", generate_votes(20), arena="other")

    messages = topics.consume_messages("votes", lambda received: len(received) >= 71)

    main_bodies = parse_message_bodies(message for message in messages if message.key() == b"main")
    assert [body["position"] for body in main_bodies] == [*range(1, 51), 50]
    assert len({message.partition() for message in messages if message.key() == b"main"}) == 1
    expected = first_vote | {
        "type": "vote",
        "source": "human",
        "time": "2026-01-02T03:04:05.000000Z",
    }
    assert main_bodies[0].items() >= expected.items()
    assert [body["winner"] for body in main_bodies[1:50]] == [
        vote["winner"] for vote in generate_votes(49)
    ]
    assert (main_bodies[-1]["type"], main_bodies[-1]["field"]) == ("amendment", "excluded")
    assert not any(
        b"private" in message.value() or b"Vi" in message.value() for message in messages
    )
    wait_until(lambda: "leitai_votes_unsent 0" in admin.get(f"{server.url}/metrics").text)


def test_an_invalid_inbound_message_is_rejected_with_a_reason_and_blocks_no_other(
    start_server, enable_services
):
    topics = KafkaTopicClient(enable_services("kafka"))
    admin = start_server(tables="[arenas.other]").create_client("admin")
    valid_vote, second_valid_vote, other_arena_vote = generate_votes(3)
    reason_by_invalid_value = {
        b"\xff not JSON": "Invalid JSON",
        b"": "Invalid JSON",
        b"[" * 3_000_000: "Invalid JSON",
        json.dumps(valid_vote | {"winner": "me"}).encode(): "winner",
        json.dumps(valid_vote | {"model_a": "a\0"}).encode(): "model_a",
        json.dumps(valid_vote | {"arena": "nowhere"}).encode(): "no arena 'nowhere'",
    }

    topics.produce_votes(
        valid_vote,
        *reason_by_invalid_value,
        valid_vote,
        second_valid_vote,
        other_arena_vote | {"arena": "other"},
    )

    admin.wait_for_leaderboard(2)
    admin.wait_for_leaderboard(1, arena="other")
    rejected = topics.consume_messages(
        "votes.rejected", lambda received: len(received) >= len(reason_by_invalid_value)
    )
    # The inbound topic has several partitions, so the rejections arrive in any order.
    errors = {message.value(): dict(message.headers())["error"].decode() for message in rejected}
    assert len(rejected) == len(reason_by_invalid_value)
    for value, reason in reason_by_invalid_value.items():
        assert reason in errors[value[:900_000]]


def test_an_inbound_vote_that_cannot_be_stored_is_rejected_alone(
    start_server, enable_services, monkeypatch
):
    ensure_version_ids = ingestion.ensure_version_ids

    def fail_on_faulty_model(connection, catalog, names, now):
        if "faulty" in names:
            raise KeyError("private detail")
        return ensure_version_ids(connection, catalog, names, now)

    monkeypatch.setattr(ingestion, "ensure_version_ids", fail_on_faulty_model)
    topics = KafkaTopicClient(enable_services("kafka"))
    admin = start_server().create_client("admin")
    votes = [vote | {"battle_id": vote["id"]} for vote in generate_votes(20)]
    faulty_vote = {"model_a": "faulty", "model_b": "m1", "winner": "tie"}

    topics.produce_votes(*votes[:7], faulty_vote, *votes[7:])

    [rejected] = topics.consume_messages("votes.rejected", bool)
    assert json.loads(rejected.value()) == faulty_vote
    assert dict(rejected.headers())["error"] == b"KeyError"
    admin.wait_for_leaderboard(20)
    bodies = parse_message_bodies(
        topics.consume_messages("votes", lambda received: len(received) >= 20)
    )
    assert [body["battle_id"] for body in bodies] == [vote["id"] for vote in votes]


def test_an_inbound_vote_without_an_id_counts_once_when_redelivered(
    start_server, enable_services, monkeypatch
):
    topics = KafkaTopicClient(enable_services("kafka"))
    vote = {"model_a": "x", "model_b": "y", "winner": "tie"}
    with monkeypatch.context() as patch:
        patch.setattr(KafkaSubscription, "acknowledge_batch", lambda self: self._batch.clear())
        server = start_server()
        topics.produce_votes(vote, vote)
        server.create_client().wait_for_leaderboard(2)
        server.stop()

    server.start()
    topics.produce_votes(vote | {"winner": "model_a"})

    client = server.create_client()
    wait_until(lambda: client.fetch_leaderboard()["models"][0]["wins"])
    assert client.fetch_leaderboard()["votes"] == 3


def test_votes_cast_while_kafka_is_down_are_sent_after_recovery(
    start_server, enable_services, kafka
):
    topics = KafkaTopicClient(enable_services("kafka"))
    server = start_server()
    admin = server.create_client("admin")
    admin.request_json("POST", "/votes", generate_votes(10))
    topics.consume_messages("votes", lambda received: len(received) == 10)

    kafka.kill()
    try:
        admin.request_json("POST", "/votes", generate_votes(30))
        admin.wait_for_leaderboard(30)
        wait_until(lambda: "Kafka is not available" in server.log.read_text())
    finally:
        kafka.start()

    bodies = parse_message_bodies(
        topics.consume_messages(
            "votes",
            lambda received: received and parse_message_bodies(received)[-1]["position"] == 30,
        )
    )
    assert list(dict.fromkeys(body["position"] for body in bodies)) == list(range(1, 31))
