"""Builders for the answers, judges and mock judge models in the tests of judges."""

from dataclasses import replace

from leitai.core.records import Answer, Prompt, Reply
from leitai.judges import load_judge

OPPOSITE_WINNER = {"model_a": "model_b", "model_b": "model_a"}
CAPITAL_PROMPT = Prompt(("What is the capital of France?",))
LLM_JUDGE_TABLE = {"kind": "llm", "provider": "lab", "model": "large"}
CORRECT_SOLUTION = "def f(x):\n    return 2 * x"


def build_answer(*texts, **reply_fields):
    return Answer(tuple(Reply(text, **reply_fields) for text in texts))


def build_tests_judge(sandbox="bubblewrap", **settings):
    return load_judge("tests", {"tests": {"sandbox": sandbox, **settings}}, {})


def get_last_message(request_body):
    return request_body["messages"][-1]["content"]


def choose_paris(request_body):
    """Reply as a judge's model that prefers the answer "Paris" to "Lyon", in either order."""
    text = get_last_message(request_body)
    return "[[A]]" if text.index("Paris") < text.index("Lyon") else "[[B]]"


async def compare_in_both_orders(judge, prompt, a, b, ask=None):
    """Return the verdict on `a` and `b`, and assert that swapping them only swaps the verdict."""
    a, b = (build_answer(answer) if isinstance(answer, str) else answer for answer in (a, b))
    verdict = await judge.compare(prompt, a, b, ask)
    swapped_verdict = await judge.compare(prompt, b, a, ask)
    assert verdict == replace(
        swapped_verdict,
        winner=OPPOSITE_WINNER.get(swapped_verdict.winner, swapped_verdict.winner),
        reason=verdict.reason,
        scores_a=swapped_verdict.scores_b,
        scores_b=swapped_verdict.scores_a,
    )
    return verdict
