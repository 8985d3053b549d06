"""The rules judge."""

import socket
from collections import Counter

import pytest

from leitai.core.errors import InputError
from leitai.core.records import Prompt, Rule
from leitai.formats.contents import read_path
from leitai.judges import load_judge
from tests.support.judge_battles import build_answer, compare_in_both_orders

PERSON_SCHEMA = {"type": "object", "required": ["age"], "properties": {"age": {"type": "integer"}}}


@pytest.fixture
def judge():
    return load_judge("rules", {}, {})


def build_prompt(reference=None, *rules, **fields):
    return Prompt(("Well?",), id="q1", reference=reference, rules=rules, **fields)


@pytest.mark.parametrize(
    ("prompt", "correct_answer", "incorrect_answer"),
    [
        (build_prompt("Paris"), "It is **Paris**.", "By comparison, Lyon."),
        (build_prompt("北京"), "首都是北京。", "首都是南京。"),
        (build_prompt("no"), "No, it is not.", "Yes, no doubt."),
        (build_prompt("42"), "6 × 7 = 42.", "The answer is 420, not 42."),
        (build_prompt("0.5"), r"\boxed{\frac{1}{2}}", "5"),
        (build_prompt("B", choices=("x", "y")), "<think>The answer is A</think>B", "A"),
        (build_prompt("Lyon", choices=("Paris", "Lyon")), "B", "A"),
        (build_prompt("4", choices=("3", "4")), "4", "3"),
        (Prompt(("Which?\nA) cat\nB) dog",), reference="B"), "A dog.", "A cat."),
        (build_prompt("Paris", Rule("exact")), " paris.\n", "It is Paris."),
        (build_prompt(None, Rule("exact", ["UK", "Britain"])), "Britain", "France"),
        (build_prompt(None, Rule("contains", ["salt", "C++"])), "C++ with salt", "salt"),
        (build_prompt(None, Rule("number", 0)), "0", "nothing"),
        (build_prompt(None, Rule("regex", r"^\d{3}$")), "123\n", "1234"),
        (
            build_prompt(None, Rule("json_schema", PERSON_SCHEMA)),
            'Here:\n```json\n{"age": 3}\n```',
            '{"age": ""}',
        ),
        (build_prompt(None, Rule("json_schema", {})), "[]", "NaN"),
        (build_prompt(None, Rule("json_schema", {})), "[]", "[" * 100_000),
    ],
)
async def test_the_correct_answer_wins(judge, prompt, correct_answer, incorrect_answer):
    verdict = await compare_in_both_orders(judge, prompt, correct_answer, incorrect_answer)
    assert (verdict.winner, verdict.doubt) == ("model_a", None)
    assert (verdict.scores_a["accuracy"], verdict.scores_b["accuracy"]) == (1, 0)
    assert await judge.score(prompt, build_answer(correct_answer)) == verdict.scores_a


@pytest.mark.parametrize(("reference", "winner"), [("Paris", "tie"), ("Rome", "both_bad")])
async def test_two_correct_or_two_incorrect_answers_tie_conclusively(judge, reference, winner):
    verdict = await compare_in_both_orders(
        judge, build_prompt(reference), "Paris", "That is Paris, on the Seine."
    )
    assert (verdict.winner, verdict.doubt) == (winner, None)


async def test_a_long_reference_is_matched_by_overlap_and_padding_loses(judge):
    reference = "水在标准大气压下的沸点是一百摄氏度。"
    verdict = await compare_in_both_orders(
        judge, build_prompt(reference), reference, reference + "另外还有很多可以说的。"
    )
    assert verdict.winner == "model_a"
    assert verdict.scores_a == pytest.approx({"rouge_l": 1, "bleu4": 1})


@pytest.mark.parametrize(
    "degenerate_answer",
    [
        build_answer(" \n"),
        build_answer("It is because the", finish_reason="length"),
        build_answer("Sure. " + "I am happy to help. " * 30 + "I am"),
        build_answer("好的" * 200),
        build_answer(
            "".join(
                f"{number}. Drink more water and take a rest every day.\n" for number in range(60)
            )
        ),
    ],
)
async def test_without_a_rule_only_a_degenerate_answer_loses(judge, degenerate_answer):
    verdict = await compare_in_both_orders(judge, build_prompt(), "Yes.", degenerate_answer)
    assert (verdict.winner, verdict.doubt, verdict.scores_a) == ("model_a", None, {})
    assert (
        await compare_in_both_orders(judge, build_prompt(), degenerate_answer, degenerate_answer)
    ).doubt == "no_rule"
    normal_verdict = await compare_in_both_orders(
        judge, build_prompt(), "Yes.", "Yes, and here is a good deal more."
    )
    assert (normal_verdict.winner, normal_verdict.doubt) == ("tie", "no_rule")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (Rule("regex", "("), "not a regular expression"),
        (Rule("regex", "^(a|aa)+$"), "timed out after 2 s"),
        (Rule("json_schema", {"type": "word"}), "JSON schema is invalid"),
        (Rule("number", "many"), "'many' is not numeric"),
        (Rule("choice", "maybe"), "'maybe' matches no option"),
        (Rule("exact"), "no value"),
    ],
)
async def test_an_invalid_rule_raises_an_error_that_names_the_prompt(judge, rule, message):
    with pytest.raises(InputError, match=f"'q1'.*{message}"):
        await judge.score(build_prompt(None, rule), build_answer("a" * 80 + "!"))


async def test_schema_validation_terminates_and_fetches_no_reference(judge, tmp_path):
    backtracking_rule = Rule("json_schema", {"pattern": "^(a|aa)+$"})
    assert await judge.score(
        build_prompt(None, backtracking_rule), build_answer(f'"{"a" * 80}!"')
    ) == {"accuracy": 0}
    branch = {"type": "array", "items": {"$ref": "#"}}
    recursive_rule = Rule("json_schema", {"anyOf": [branch, branch | {"minItems": 1}]})
    assert await judge.score(
        build_prompt(None, recursive_rule), build_answer("[" * 60 + "1" + "]" * 60)
    ) == {"accuracy": 0}
    (tmp_path / "any.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        schema_url = f"http://127.0.0.1:{listener.getsockname()[1]}/any.json"
        for uri in (schema_url, (tmp_path / "any.json").as_uri()):
            with pytest.raises(InputError, match="external references are not fetched"):
                await judge.score(
                    build_prompt(None, Rule("json_schema", {"$ref": uri})), build_answer("1")
                )
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_accuracy_equals_the_published_helm_results(judge, reference_data_directory):
    correct_count_by_model = Counter()
    for imported in read_path(reference_data_directory / "helm").answers:
        scores = await judge.score(imported.prompt, imported.answer)
        correct_count_by_model[imported.model] += scores["accuracy"]
    assert [count for _, count in sorted(correct_count_by_model.items())] == [13, 7, 11, 11, 12]
