import time

from tests.support.mock_provider import MockResponse


def test_equal_length_truncates_the_longer_answer(start_server, mock_provider):
    mock_provider.set_responses("alpha", "Short answer.")
    mock_provider.set_responses("beta", "A far longer answer, " * 20)
    voter = start_server(tables="[arenas.main]\nequal_length = true").create_client()
    battle_id = voter.start_battle()
    streamed_texts = voter.read_battle_answers(battle_id)

    assert set(streamed_texts) == {"Short answer.", "A far longer "}
    [turn] = voter.request_json("GET", f"/battles/{battle_id}")["turns"]
    assert (turn["a"]["text"], turn["b"]["text"]) == streamed_texts


def test_a_fast_answer_is_throttled_to_the_speed_of_the_slow_one(start_server, mock_provider):
    mock_provider.set_responses("alpha", MockResponse("f" * 64))
    mock_provider.set_responses(
        "beta", MockResponse("s" * 32, delay=0.2, chunk_delay=0.05, chunk_size=4)
    )
    voter = start_server().create_client()
    battle_id, started_at = voter.start_battle(), time.monotonic()
    deltas = [
        (data["text"], time.monotonic())
        for name, data in voter.iter_battle_events(battle_id)
        if name == "delta"
    ]

    fast_lengths, slow_lengths = (
        [len(text) for text, _ in deltas if text[0] == letter] for letter in "fs"
    )
    assert deltas[0][1] - started_at >= 0.2
    assert fast_lengths[: len(slow_lengths) - 1] == slow_lengths[:-1] and len(fast_lengths) > len(
        slow_lengths
    )
