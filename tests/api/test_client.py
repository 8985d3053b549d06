import pytest

import leitai
from scripts.generate_client_types import OUTPUT_PATH, generate_source

VOTES = [
    {"model_a": "alpha", "model_b": "beta", "winner": winner, "count": count, "category": category}
    for winner, count, category in [
        ("model_a", 30, "a=b"),
        ("model_b", 10, "law"),
        ("tie", 9, "law"),
    ]
]


def test_the_leaderboard_takes_the_keywords_of_rank(start_server):
    server = start_server()
    client = leitai.Client(server.url, server.create_token("admin"))
    client.add_votes(VOTES)
    server.create_client().wait_for_leaderboard(49)
    options = {"anchors": {"beta": 1500}, "category_weights": {"a=b": 3}}

    served_ratings = [model["rating"] for model in client.leaderboard(**options)["models"]]

    assert served_ratings == pytest.approx([m.rating for m in leitai.rank(VOTES, **options).models])
    options = {"intervals": "bootstrap", "rounds": 20}
    standings_by_seed = [client.leaderboard(**options, seed=seed)["models"] for seed in (0, 1)]
    assert standings_by_seed[0] != standings_by_seed[1]
    for invalid_options in ({"metod": "elo"}, {"covariates": ["gap"]}):
        with pytest.raises(leitai.InputError, match=next(iter(invalid_options))):
            client.leaderboard(**invalid_options)


def test_a_server_error_keeps_its_code_and_parameters(start_server):
    client = leitai.Client(start_server().url)

    with pytest.raises(leitai.InputError) as raised:
        client.leaderboard(anchor=["alpha"])

    assert raised.value.code == "invalid_named_number"
    assert raised.value.params == {"option": "anchor", "value": "alpha"}


def test_the_generated_types_match_the_servers_schemas():
    assert OUTPUT_PATH.read_text(encoding="utf-8") == generate_source()
