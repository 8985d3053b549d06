"""The thinking modes and unsupported parameters that live battles detect and store."""

import threading

import pytest
from sqlalchemy import select

from leitai.store.tables import answers
from tests.support.mock_provider import MockResponse
from tests.support.servers import build_arena_toml

THINKING_TEXT = "I am Acme, and I wonder what to say."
THINKING_RESPONSE = MockResponse(
    f"{THINKING_TEXT}\n</think>\n\nParis, of course.", chunk_delay=0.02
)
ANSWER_TEXT = "It is Lyon, as far as I know, or else Marseille."


@pytest.fixture
def server(start_server, mock_provider):
    """A server whose models have no configured `starts_thinking`."""
    mock_provider.set_responses("alpha", THINKING_RESPONSE)
    mock_provider.set_responses("beta", ANSWER_TEXT)
    return start_server(settings="")


def restart_server(server):
    server.stop()
    server.start()


def fetch_replies(voter, battle_id):
    [turn] = voter.request_json("GET", f"/battles/{battle_id}")["turns"]
    return sorted((turn[side]["text"], turn[side]["thinking"]) for side in "ab")


def test_thinking_without_an_opening_tag_is_hidden_from_the_first_reply(server):
    for _ in range(2):
        voter = server.create_client()
        battle_id = voter.start_battle()
        assert sorted(voter.read_battle_answers(battle_id)) == [ANSWER_TEXT, "Paris, of course."]
        voter.submit_vote(battle_id)
        assert fetch_replies(voter, battle_id) == [
            (ANSWER_TEXT, None),
            ("Paris, of course.", THINKING_TEXT),
        ]
        restart_server(server)


def test_detected_modes_persist_and_let_both_models_stream(server, mock_provider):
    server.create_client().create_answered_battle()
    restart_server(server)
    resume_event = threading.Event()
    mock_provider.set_responses(
        "alpha",
        MockResponse(f"Hmm.\n</think>\n{ANSWER_TEXT}", chunk_size=30, resume_event=resume_event),
    )
    mock_provider.set_responses(
        "beta", MockResponse(ANSWER_TEXT, chunk_size=16, resume_event=resume_event)
    )
    voter = server.create_client()
    events = voter.iter_battle_events(voter.start_battle())
    assert [next(events)[1]["text"] for _ in "ab"] == [ANSWER_TEXT[:16]] * 2
    resume_event.set()
    assert list(events)[-1] == ("done", {})


def test_truncated_thinking_is_not_shown_as_an_answer_after_a_restart(server, mock_provider):
    server.create_client().create_answered_battle()
    restart_server(server)
    mock_provider.set_responses("alpha", MockResponse(THINKING_TEXT, finish_reason="length"))
    voter = server.create_client()
    assert sorted(voter.read_battle_answers(voter.start_battle())) == ["", ANSWER_TEXT]


def test_a_model_can_be_configured_to_start_with_thinking(start_server, mock_provider):
    mock_provider.set_responses("beta", MockResponse(THINKING_TEXT, finish_reason="length"))
    voter = start_server(settings="", tables="starts_thinking = true").create_client()
    assert "" in voter.read_battle_answers(voter.start_battle())


@pytest.mark.parametrize(
    "earlier_responses",
    [
        [MockResponse("Hm", finish_reason="length")],
        ["The tag is `</think>`."],
        [THINKING_RESPONSE, "No thoughts this time."],
    ],
)
def test_an_ambiguous_reply_does_not_let_later_thinking_leak(
    server, mock_provider, earlier_responses
):
    mock_provider.set_responses("alpha", *earlier_responses, THINKING_RESPONSE)
    voter = server.create_client()
    for _ in earlier_responses:
        voter.create_answered_battle()
    assert sorted(voter.read_battle_answers(voter.start_battle())) == [
        ANSWER_TEXT,
        "Paris, of course.",
    ]


def test_leaked_thinking_is_not_stored_and_leaks_only_once(server, mock_provider, tmp_path):
    mock_provider.set_responses("alpha", "Plain so far.", MockResponse(THINKING_RESPONSE.text))
    mock_provider.set_responses("beta", "It is Lyon.")
    toml = build_arena_toml(
        mock_provider.url, settings="", tables="[arenas.main]\nequal_length = true"
    )
    (tmp_path / "leitai.toml").write_text(toml)
    restart_server(server)
    voter = server.create_client()
    voter.create_answered_battle()
    assert fetch_replies(voter, voter.create_answered_battle()) == [
        ("It is Lyon.", None),
        ("Paris, of c", None),
    ]
    restart_server(server)
    voter = server.create_client()
    assert sorted(voter.read_battle_answers(voter.start_battle())) == ["It is Lyon.", "Paris, of c"]


def test_an_unsupported_temperature_is_omitted_from_the_stored_sampling(
    start_server, mock_provider
):
    error_response = MockResponse(
        "Unsupported value: 'temperature' does not support 0.3.", status=400
    )
    mock_provider.set_responses(
        "beta", lambda body: error_response if "temperature" in body else "Hi"
    )
    server = start_server(tables="temperature = 0.3\nseed = 7")
    server.create_client().create_answered_battle()
    with server.open_test_site() as site, site.datastore.database.connect() as connection:
        stored_sampling = connection.scalars(
            select(answers.c.sampling).order_by(answers.c.version_id)
        )
        assert stored_sampling.all() == [{}, {"seed": 7}]
