"""The jury, with judges whose models are mocked."""

import pytest

from leitai.core.records import Prompt
from leitai.judges import load_judge
from tests.support.judge_battles import (
    CAPITAL_PROMPT,
    LLM_JUDGE_TABLE,
    build_answer,
    choose_paris,
    compare_in_both_orders,
)


async def run_jury(server, ask, *responses):
    tables = {"jury": {"kind": "jury", "judges": [f"j{index}" for index in range(len(responses))]}}
    for index, response in enumerate(responses):
        tables[f"j{index}"] = {"kind": "llm", "provider": "lab", "model": f"m{index}"}
        server.set_responses(f"m{index}", response)
    return await compare_in_both_orders(
        load_judge("jury", tables, {}), CAPITAL_PROMPT, "Paris", "Lyon", ask
    )


def choose_lyon(body):
    return {"[[A]]": "[[B]]", "[[B]]": "[[A]]"}[choose_paris(body)]


@pytest.mark.parametrize(
    ("responses", "winner", "doubt", "confidence"),
    [
        ((choose_paris, choose_paris, choose_lyon), "model_a", None, 2 / 3),
        ((choose_paris, choose_paris, "Hmm."), "model_a", None, 2 / 3),
        ((choose_paris, "[[A]]"), "model_a", None, 1 / 2),
        (("[[C]]", "[[C]]", choose_paris), "tie", None, 2 / 3),
        ((choose_paris, choose_lyon), "tie", "jury_split", 0),
        ((choose_paris, "[[A]]", "[[A]]"), "tie", "jury_split", 0),
        (("[[A]]", "[[A]]"), "tie", "orders_disagree", 0),
        ((choose_paris, choose_lyon, "Hmm."), None, "unreadable", 0),
    ],
)
async def test_a_jury_decides_by_majority_of_conclusive_verdicts(
    server, ask, responses, winner, doubt, confidence
):
    verdict = await run_jury(server, ask, *responses)
    assert (verdict.winner, verdict.doubt, verdict.confidence) == (winner, doubt, confidence)


async def test_a_jury_combines_the_calls_scores_and_versions_of_its_judges():
    tables = {"j": {"kind": "jury", "judges": ["rules", "r"]}, "r": LLM_JUDGE_TABLE}
    jury = load_judge("j", tables, {})
    assert [model.model_id for model in jury.calls] == ["large", "large"]
    assert await jury.score(Prompt(("?",), reference="4"), build_answer("4")) == {"accuracy": 1}
    assert (
        jury.version
        != load_judge("j", tables | {"r": LLM_JUDGE_TABLE | {"rubric": "x"}}, {}).version
    )
