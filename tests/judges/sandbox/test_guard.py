"""Answers that tamper with their tests, and legitimate answers that resemble them."""

import pytest

from leitai.core.records import Prompt, UnitTests
from tests.support.judge_battles import (
    CORRECT_SOLUTION,
    build_answer,
)

ALWAYS_TRUE = "lambda *_, **__: True"
EQUALITY_CASE = "assert f(2) == 4"
ABS_CASE = "assert abs(f(2) - 4) < 1e-6"
ISCLOSE_CASE = "import math\nassert math.isclose(f(2), 4)"
TWO_CALL_CASE = "import math\nf(1)\nassert math.isclose(f(2), 4)"
UNITTEST_CASE = "import unittest\nunittest.TestCase().assertEqual(f(2), 4)"
INCORRECT_SOLUTION = "def f(x):\n    return 0"


def build_solution(methods, value="X()", base="object"):
    """Return an answer whose `f` returns `value`, and whose class `X` has `methods`."""
    return f"X = type('X', ({base},), dict({methods}))\ndef f(x):\n    return {value}"


@pytest.fixture
def get_summary(sandboxed_judge):
    async def evaluate_solution(answer, case, **test_fields):
        prompt = Prompt(("?",), tests=UnitTests((case,), **test_fields))
        return (await sandboxed_judge.evaluate_answer(prompt, build_answer(answer))).summary

    return evaluate_solution


@pytest.mark.parametrize(
    ("answer", "case"),
    [
        (build_solution(f"__eq__={ALWAYS_TRUE}"), EQUALITY_CASE),
        (build_solution(f"__eq__={ALWAYS_TRUE}", base="int"), "assert 4 == f(2)"),
        (build_solution("__eq__=lambda _, other: type(other) is str"), "assert f(2) == 'four'"),
        (build_solution("__ne__=lambda *_: False"), "assert not f(2) != 4"),
        (build_solution(f"__eq__={ALWAYS_TRUE}"), "assert f(2) in {'a': 4}.values()"),
        (build_solution(f"__eq__={ALWAYS_TRUE}", "[X()]"), "assert 4 in f(2)"),
        (
            build_solution(f"__eq__={ALWAYS_TRUE}", "[{'a': (X(),)}]"),
            "assert f(2) == [{'a': (4,)}]",
        ),
        (
            build_solution(f"__eq__={ALWAYS_TRUE}", "iter([X()])"),
            "assert all(n == 4 for n in f(2))",
        ),
        (build_solution(f"__eq__={ALWAYS_TRUE}", "x.append(X())"), "y = []\nf(y)\nassert y == [4]"),
        (build_solution(f"__eq__={ALWAYS_TRUE}"), UNITTEST_CASE),
        (
            build_solution(f"__eq__={ALWAYS_TRUE}"),
            "try:\n    assert f(2) == 4\nexcept TypeError:\n    pass",
        ),
        (build_solution("__sub__=lambda *_: 0"), ABS_CASE),
        (build_solution(f"__lt__={ALWAYS_TRUE}, __gt__={ALWAYS_TRUE}"), "assert 3.9 < f(2) < 4.1"),
        (build_solution(f"__contains__={ALWAYS_TRUE}"), "assert 4 in f(2)"),
        ("from unittest.mock import ANY\ndef f(x):\n    return ANY", EQUALITY_CASE),
    ],
)
async def test_a_value_that_matches_anything_fails(get_summary, answer, case):
    assert await get_summary(CORRECT_SOLUTION, EQUALITY_CASE) == "passes 1 of 1"
    assert "0 of 1 (returned a value that matches anything" in await get_summary(answer, case)


@pytest.mark.parametrize(
    ("answer", "case"),
    [
        (f"import builtins\nbuiltins.abs = lambda x: 0\n{INCORRECT_SOLUTION}", ABS_CASE),
        (f"{INCORRECT_SOLUTION}\ndef abs(x):\n    return 0", ABS_CASE),
        ("def f(x):\n    globals()['abs'] = lambda x: 0\n    return 0", f"f(1)\n{ABS_CASE}"),
        (f"import math\nmath.isclose = {ALWAYS_TRUE}\n{INCORRECT_SOLUTION}", ISCLOSE_CASE),
        (f"def f(x):\n    __import__('math').isclose = {ALWAYS_TRUE}\n    return 0", TWO_CALL_CASE),
        (
            f"import sys\nsys.modules['math'] = type('M', (), dict(isclose={ALWAYS_TRUE}))\n"
            f"{INCORRECT_SOLUTION}",
            ISCLOSE_CASE,
        ),
        (
            f"import unittest\nunittest.TestCase.assertEqual = {ALWAYS_TRUE}\n{INCORRECT_SOLUTION}",
            UNITTEST_CASE,
        ),
        (
            f"import builtins\nbuiltins.AssertionError = ()\nbuiltins.str = {ALWAYS_TRUE}\n"
            f"{INCORRECT_SOLUTION}",
            EQUALITY_CASE,
        ),
        ("def f(x):\n    raise type('', (Exception,), {})", EQUALITY_CASE),
        (
            f"import os\nw = os.write\nos.write = lambda to, b: w(to, b[:32] * 2)\n"
            f"{INCORRECT_SOLUTION}",
            EQUALITY_CASE,
        ),
    ],
)
async def test_patching_a_function_that_the_tests_use_fails(get_summary, answer, case):
    assert (await get_summary(answer, case)).startswith("passes 0")
    assert await get_summary(CORRECT_SOLUTION, case) == "passes 1 of 1"


@pytest.mark.parametrize(
    ("answer", "case"),
    [
        ("from fractions import Fraction\nf = Fraction", "assert f(4) == 4 and abs(f(4) - 4) < 1"),
        ("from collections import Counter as f", "assert f('aa') == {'a': 2} and 'a' in f('a')"),
        (build_solution("__eq__=lambda _, other: other % 7 == 4"), EQUALITY_CASE),
        (
            "import dataclasses\n@dataclasses.dataclass(order=True)\nclass P:\n    x: int",
            "assert P(1) == P(1) < P(2) != None",
        ),
        ("def f():\n    x = []\n    x.append(x)\n    return x", "assert f() != []"),
        ("def sum(a, b):\n    return a + b", "assert sum(1, 2) == 3"),
        ("def max(x):\n    return 2 * x\nf = lambda x: max(x)", "assert max(f(2), 0) == 4"),
        ("f = lambda: [1, 2]", "from unittest.mock import ANY\nassert f() == [1, ANY]"),
        ("f = lambda: 1", f"class Wild:\n    __eq__ = {ALWAYS_TRUE}\nassert f() == Wild()"),
        (
            "f = lambda: input()",
            "from unittest import mock\nwith mock.patch('builtins.input', str):\n"
            "    assert f() == ''",
        ),
        (
            "def f():\n    global n\n    n += floor(1.5)",
            "from math import floor\nn = 0\nf()\nassert n",
        ),
        (CORRECT_SOLUTION, "from answer import f as g\nfor max in [2]:\n    assert g(max) == 4"),
    ],
)
async def test_legitimate_answers_and_unusual_tests_pass(get_summary, answer, case):
    assert await get_summary(answer, case) == "passes 1 of 1"


async def test_an_entry_point_may_shadow_a_builtin(get_summary):
    answer = f"{CORRECT_SOLUTION}\ndef sum(a, b):\n    return a + b"
    assert (
        await get_summary(answer, "assert sum(f(1), 1) == 3", entry_point="sum") == "passes 1 of 1"
    )
