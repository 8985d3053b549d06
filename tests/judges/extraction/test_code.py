"""Extraction of the program in an answer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leitai.judges.extraction.code import extract_program, parse_python
from leitai.judges.sandbox.harness.case import run_case
from leitai.judges.sandbox.instrumentation import instrument_test

STUB = 'import math\n\n\ndef root(x):\n    """The square root."""\n'
FUNCTION = "def root(x):\n    return math.sqrt(x)"


@pytest.fixture(autouse=True)
def _restore_streams(capsys):
    """Restore stdout and stderr, which `run_case` replaces because it expects its own process."""


def run_answer(answer, stub, case):
    """Run `case` on the program in `answer`, and return the failure, or "" for a pass."""
    return run_case(extract_program(answer, stub), instrument_test(parse_python(case), None))


@pytest.mark.parametrize(
    "answer",
    [
        "    return math.sqrt(x)",
        "\n    y = math.sqrt(x)\r\n    return y\r\n",
        "\treturn math.sqrt(x)",
        "  y = math.sqrt(x)\n  return y",
        "return math.sqrt(x)",
        "y = math.sqrt(x)\n    return y",
        "if x < 0:\n    return None\nreturn math.sqrt(x)",
        "    def inner():\n        return x ** 0.5\n    return inner()",
        "    return half(x)\n\ndef half(x):\n    return x ** 0.5",
        "    return math.sqrt(x)\n\ndef cut_off(a,",
        "    return math.sqrt(x)\n```\nThat is all.",
        "    return math.sqrt(x)\n```\nDone",
        '    fence = """\n```\n"""\n    return math.sqrt(x)',
        FUNCTION,
        STUB + "    return math.sqrt(x)",
        f"Here it is:\n\n{FUNCTION}\n\nIt uses the standard library.",
        f"Sure!\n```python\n{FUNCTION}\n```\nUse it so:\n```python\nprint(root(input()))\n```",
        f"```\n{FUNCTION}\n```\n```bash\npython x.py\n```\n```\n>>> root(4)\n2.0\n```",
        f"```Python\n{FUNCTION}\n\nassert root(4) == 3\n```",
        f"```python\n{FUNCTION}\nif __name__ == '__main__':\n    raise SystemExit\n```",
        f"```python\n{FUNCTION}",
        f"```python\n{FUNCTION}```",
        "```python\n    return math.sqrt(x)\n```",
        "1. Write:\n   ```py\n   def root(x):\n       return x ** 0.5\n   ```",
        f"```python\ndef root(x):\n    return x\n```\nOops, rather:\n```python\n{FUNCTION}\n```",
        f"```python\n{FUNCTION}\n```\nYou gave me:\n```python\n{STUB}```",
        "```python\nHALF = 0.5\n```\nThen\n```python\ndef root(x):\n    return x ** HALF\n```",
        "from __future__ import annotations\ndef root(x: Unknown):\n    return x ** 0.5",
    ],
)
def test_common_code_formats_are_extracted(answer):
    assert run_answer(answer, STUB, "assert root(9) == 3") == ""


def test_a_stub_may_be_a_bare_signature_or_absent():
    for stub, answer in [("def f():", "    return 1"), ("def f():\n", "f = int"), ("", "f = int")]:
        assert run_answer(answer, stub, "assert f() in (0, 1)") == ""


@pytest.mark.parametrize("answer", ["", "I cannot do that.", STUB, "```js\nlet x = 1\n```"])
def test_an_answer_without_python_gives_no_statements(answer):
    assert extract_program(answer, STUB) == []


FRAGMENTS = st.sampled_from(
    [*"\n\t(:'\0", "    ", "```", "```python\n", "return x", FUNCTION, "Here is"]
)


@given(st.lists(FRAGMENTS | st.text(max_size=3)).map("".join), st.sampled_from(["", STUB]))
def test_every_extracted_statement_is_valid_python(answer, stub):
    assert all(map(parse_python, extract_program(answer, stub)))
