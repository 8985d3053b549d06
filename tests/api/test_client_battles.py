"""Live battles, votes and leaderboards through `leitai.Client`."""

import subprocess
import sys

import pytest

from leitai import Client
from leitai.api.client_types import Board, Standing
from leitai.core.errors import ConflictError, UnauthenticatedError
from tests.support.runs import MODELS, generate_mock_reply


def test_the_client_starts_a_battle_votes_and_reads_the_leaderboard(start_server, mock_provider):
    for model in MODELS:
        mock_provider.set_responses(model, generate_mock_reply)
    server = start_server(models=MODELS)
    admin, voter = Client(server.url, server.create_token("admin")), Client(f"{server.url}/")
    battle_id = voter.start_battle("你好")
    assert all(answer.endswith("on 你好") for answer in voter.answers(battle_id))
    assert voter.vote(battle_id, "tie")["model_a"] in MODELS
    with pytest.raises(ConflictError):
        voter.vote(battle_id, "model_a")
    vote = {"id": "1", "model_a": "alpha", "model_b": "beta", "winner": "model_a"}
    with pytest.raises(UnauthenticatedError):
        voter.add_votes(vote)
    assert admin.add_votes([vote, vote]) == {"added": 1, "repeated": 1}
    leaderboard = voter.leaderboard(method="elo")
    assert leaderboard["method"] == "elo"
    assert leaderboard.keys() >= Board.__annotations__.keys()
    assert leaderboard["models"][0].keys() >= Standing.__annotations__.keys()


def test_the_client_imports_no_numeric_or_validation_package():
    program = (
        "import leitai, sys; leitai.Client; print({'polars', 'numpy', 'pydantic'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
