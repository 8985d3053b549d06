import json
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.mock_provider import MockResponse

TEXT_BY_MODEL = {"alpha": "Paris is the capital. 巴黎。", "beta": "It is Lyon,\nI think <b>."}


def set_model_responses(mock_provider, **options):
    for model, text in TEXT_BY_MODEL.items():
        mock_provider.set_responses(model, MockResponse(text, **options))


def test_a_vote_on_a_live_battle_updates_the_leaderboard(start_server, mock_provider):
    set_model_responses(mock_provider, thinking="Let me think.")
    voter = start_server(tables="system_prompt = 'Be brief.'\ntemperature = 0.3").create_client()
    assert [row["votes"] for row in voter.fetch_leaderboard()["models"]] == [0, 0]

    battle_id = voter.start_battle("Capital of France?")
    text_a, text_b = voter.read_battle_answers(battle_id)
    result = voter.submit_vote(battle_id, "model_b")

    assert (text_a, text_b) == (TEXT_BY_MODEL[result["model_a"]], TEXT_BY_MODEL[result["model_b"]])
    request_by_model = {request["model"]: request for request in mock_provider.requests}
    assert request_by_model["beta"]["messages"][0] == {"role": "system", "content": "Be brief."}
    assert (
        request_by_model["beta"]["temperature"],
        request_by_model["alpha"].get("temperature"),
    ) == (0.3, None)
    winner_row, loser_row = voter.wait_for_leaderboard(votes=1)["models"]
    assert (winner_row["model"], winner_row["wins"], loser_row["losses"]) == (
        result["model_b"],
        1,
        1,
    )
    assert (
        winner_row["provisional"]
        and winner_row["lower"] < loser_row["rating"] < winner_row["rating"]
    )
    assert winner_row["scores"]["length"] == len(text_b) and winner_row["scores"]["latency"] > 0
    [turn] = voter.request_json("GET", f"/battles/{battle_id}")["turns"]
    assert turn["a"] == {"text": text_a, "thinking": "Let me think.", "cut_off": False}


def test_no_response_before_the_vote_identifies_a_model(start_server, mock_provider):
    set_model_responses(mock_provider, thinking="I ponder.")
    voter = start_server().create_client()
    leaderboard = voter.fetch_leaderboard()
    start_response = voter.post("/battles", json={"prompt": "Hello"})
    path = f"/battles/{start_response.json()['id']}"
    responses = [
        voter.get("/session"),
        start_response,
        voter.get(path),
        voter.get(f"{path}/stream"),
    ]
    responses += [voter.get(path), voter.delete(f"{path}/vote")]

    # The cookie is random, and could contain any substring.
    headers = [
        header
        for response in responses
        for header in response.headers.items()
        if header[0] != "set-cookie"
    ]
    response_data = str(headers) + "".join(response.text for response in responses)
    assert "Lyon" in response_data
    for secret in ("alpha", "beta", "lab", "ponder", "fingerprint", "tokens", "latency"):
        assert secret not in response_data
    assert voter.fetch_leaderboard() == leaderboard


def test_sides_are_assigned_at_random(start_server, mock_provider):
    mock_provider.set_responses("alpha", "1")
    mock_provider.set_responses("beta", "2")
    voter = start_server().create_client()
    voter.get("/session")

    def read_side_a(index):
        return voter.read_battle_answers(voter.start_battle(f"{index}?"))[0]

    with ThreadPoolExecutor(8) as pool:
        side_a_texts = list(pool.map(read_side_a, range(40)))
    assert 5 < side_a_texts.count("1") < 35


def test_only_the_owner_votes_once_and_after_the_answers_are_complete(start_server):
    server = start_server()
    voter, other_voter = server.create_client(), server.create_client()
    other_voter.get("/session")
    battle_id = voter.start_battle()
    path, vote_body = f"/battles/{battle_id}", {"winner": "tie"}
    assert voter.post(f"{path}/vote", json=vote_body).status_code == 409
    voter.read_battle_answers(battle_id)
    for client in (other_voter, server.create_client(), server.create_client("admin")):
        assert client.post(f"{path}/vote", json=vote_body).status_code == 404
        assert client.get(path).status_code == client.get(f"{path}/stream").status_code == 404

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: voter.submit_vote(battle_id, "tie"), range(6)))

    assert results == [results[0]] * 6
    assert voter.post(f"{path}/vote", json={"winner": "model_a"}).status_code == 409
    assert voter.post(f"{path}/turns", json={"prompt": "More"}).status_code == 409
    assert voter.post(f"{path}/regenerate").status_code == 409
    assert voter.wait_for_leaderboard(votes=1)["models"][0]["ties"] == 1


def test_each_model_receives_its_own_conversation_history(start_server, mock_provider):
    set_model_responses(mock_provider)
    voter = start_server().create_client()
    battle_id = voter.create_answered_battle("One")
    voter.request_json("POST", f"/battles/{battle_id}/turns", {"prompt": "Two"})
    voter.read_battle_answers(battle_id)

    for request in mock_provider.requests[2:]:
        contents = [message["content"] for message in request["messages"]]
        assert contents == ["One", TEXT_BY_MODEL[request["model"]], "Two"]
    turns = voter.request_json("GET", f"/battles/{battle_id}")["turns"]
    assert [turn["prompt"] for turn in turns] == ["One", "Two"]
    assert len(mock_provider.requests) == 4


def test_a_reconnecting_client_receives_the_same_answers(start_server, mock_provider):
    resume_event = threading.Event()
    set_model_responses(mock_provider, resume_event=resume_event)
    voter = start_server().create_client()
    battle_id = voter.start_battle()
    events = voter.iter_battle_events(battle_id)
    next(events)
    events.close()
    assert voter.request_json("GET", f"/battles/{battle_id}")["status"] == "answering"
    resume_event.set()

    assert (
        set(voter.read_battle_answers(battle_id))
        == set(voter.read_battle_answers(battle_id))
        == set(TEXT_BY_MODEL.values())
    )
    assert len(mock_provider.requests) == 2


def test_a_stopped_turn_keeps_its_visible_text_and_accepts_a_vote(start_server, mock_provider):
    set_model_responses(mock_provider, resume_event=threading.Event())
    voter = start_server().create_client()
    battle_id = voter.start_battle()
    events = voter.iter_battle_events(battle_id)
    next(events)
    voter.request_json("POST", f"/battles/{battle_id}/stop")

    assert list(events)[-1] == ("done", {})
    view = voter.request_json("GET", f"/battles/{battle_id}")
    reply_a, reply_b = view["turns"][0]["a"], view["turns"][0]["b"]
    assert (
        view["stopped"] and reply_a["cut_off"] and len(reply_a["text"]) == len(reply_b["text"]) > 0
    )
    assert voter.submit_vote(battle_id)["excluded"] is None


def test_a_failing_model_is_not_named_voted_on_or_sampled_again(start_server, mock_provider):
    mock_provider.set_responses("gamma", MockResponse("gamma is overloaded", status=500))
    server = start_server(models=("alpha", "beta", "gamma"))
    voter = server.create_client()
    for _ in range(60):
        battle_id = voter.start_battle()
        *_, (last_event, data) = voter.iter_battle_events(battle_id)
        if last_event == "error":
            break

    assert last_event == "error" and "gamma" not in json.dumps(data) and "500" not in data["detail"]
    assert (data["code"], data["params"]) == ("turn_failed", {})
    assert voter.post(f"/battles/{battle_id}/vote", json={"winner": "tie"}).status_code == 409
    assert "gamma" in server.log.read_text()
    new_battle_id = voter.request_json("POST", f"/battles/{battle_id}/regenerate")["id"]
    voter.read_battle_answers(new_battle_id)
    assert voter.submit_vote(new_battle_id)["excluded"] is None
    for _ in range(8):
        voter.create_answered_battle()
    assert [request["model"] for request in mock_provider.requests].count("gamma") == 1


def test_any_process_can_serve_any_request_of_a_battle(start_server, mock_provider):
    set_model_responses(mock_provider, resume_event=threading.Event())
    first_client, second_client = start_server().create_client(), start_server().create_client()
    battle_id = first_client.start_battle()
    second_client.cookies = first_client.cookies
    events = first_client.iter_battle_events(battle_id)
    next(events)
    second_client.request_json("POST", f"/battles/{battle_id}/stop")

    assert list(events)[-1] == ("done", {})
    assert second_client.read_battle_answers(battle_id) == first_client.read_battle_answers(
        battle_id
    )
    assert second_client.submit_vote(battle_id) == first_client.submit_vote(battle_id)


def test_invalid_and_oversized_prompts_are_rejected_with_the_cause(start_server):
    voter = start_server().create_client()
    for body, status, cause in [
        ('{"prompt": " "}', 422, "empty"),
        ("{}", 422, "prompt"),
        ('{"prompt": "\\ud800"}', 422, "prompt"),
        ('{"prompt": "a\\u0000"}', 422, "prompt"),
        (json.dumps({"prompt": "x" * 50_001}), 413, "50,000"),
        (json.dumps({"prompt": "x" * 2**20}), 413, "1 MiB"),
        (iter([b" " * 2**19] * 3), 413, "1 MiB"),
    ]:
        response = voter.post(
            "/battles", content=body, headers={"content-type": "application/json"}
        )
        assert response.status_code == status
        assert response.headers["content-type"] == "application/problem+json"
        assert cause in response.json()["detail"]
