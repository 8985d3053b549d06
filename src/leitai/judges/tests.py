"""The judge that runs a prompt's unit tests on the code in each answer."""

import ast
import asyncio
import os
from typing import Annotated, Final

from pydantic import Field

from leitai.config.section import Section
from leitai.core.digest import digest
from leitai.core.errors import InputError
from leitai.core.records import Answer, Prompt, UnitTests
from leitai.judges.base import Declaration, get_visible_texts
from leitai.judges.extraction.code import extract_program, parse_python
from leitai.judges.pointwise import PointwiseJudge, PointwiseScore
from leitai.judges.sandbox.harness.guard import InstrumentedCase
from leitai.judges.sandbox.instrumentation import instrument_test
from leitai.judges.sandbox.runner import SandboxKind, select_sandbox

REVISION: Final = 2
"""Increment this with any change to how code is extracted or run."""


class TestsSettings(Section):
    """A `[judges.NAME]` table whose `kind` is `tests`."""

    sandbox: SandboxKind | None = None
    seconds: Annotated[int, Field(ge=1, le=3600)] = 5
    memory_mb: Annotated[int, Field(ge=64, le=1 << 20)] = 1024


class TestsJudge(PointwiseJudge):
    """Prefers the answer with the higher pass rate."""

    def __init__(self, declaration: Declaration) -> None:
        super().__init__()
        self._settings = settings = declaration.settings(TestsSettings)
        self._sandbox = select_sandbox(settings.sandbox)
        self._semaphore = asyncio.Semaphore(min((os.cpu_count() or 1) + 1, 8))
        self.version = digest(
            "tests", REVISION, self._sandbox.runtime, settings.seconds, settings.memory_mb
        )

    async def evaluate_answer(self, prompt: Prompt, answer: Answer) -> PointwiseScore:
        """Run every test case of `prompt` on the code in the last reply of `answer`."""
        tests = prompt.tests
        if not tests or not tests.cases:
            return PointwiseScore((1,), "has no tests to pass")
        cases = [_build_test_case(tests, index) for index in range(len(tests.cases))]
        statements = extract_program(get_visible_texts(answer)[-1], tests.stub)
        if not statements:
            return PointwiseScore((0,), "contains no valid Python", {"pass_rate": 0.0})
        async with self._semaphore:
            results = await self._sandbox.run_cases(
                statements, cases, self._settings.seconds, self._settings.memory_mb
            )
        failures = [result for result in results if result]
        pass_count = len(cases) - len(failures)
        summary = f"passes {pass_count} of {len(cases)}" + (f" ({failures[0]})" if failures else "")
        return PointwiseScore((pass_count,), summary, {"pass_rate": pass_count / len(cases)})


def _build_test_case(tests: UnitTests, index: int) -> InstrumentedCase:
    """Return case `index` of `tests`, joined to its setup and instrumented.

    Test functions that the case defines but never calls are called, or any answer would pass.
    """
    case = tests.cases[index]
    if not (module := parse_python(case)) or not parse_python(tests.setup):
        raise InputError(
            "test {number}, or its setup, is not valid Python. Correct it.",
            code="test_case_syntax_error",
            number=index + 1,
        )
    used_names = {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
    uncalled_functions = [
        function
        for function in module.body
        if isinstance(function, ast.FunctionDef) and function.name not in used_names
    ]
    calls = [
        f"{function.name}()"
        for function in uncalled_functions
        if function.name.startswith("test") and not function.args.args
    ]
    if tests.entry_point and any(function.name == "check" for function in uncalled_functions):
        calls.append(f"check({tests.entry_point})")
    if not calls and all(map(_is_inert_statement, module.body)):
        raise InputError(
            "test {number} checks nothing. Write an assertion, such as `assert f(1) == 2`.",
            code="test_case_without_assertion",
            number=index + 1,
        )
    if not (complete_module := parse_python("\n".join((tests.setup, case, *calls)))):
        raise InputError(
            "entry_point {entry_point!r} is not a valid function name.",
            code="entry_point_invalid",
            entry_point=tests.entry_point,
        )
    return instrument_test(complete_module, tests.entry_point)


def _is_inert_statement(statement: ast.stmt) -> bool:
    """Return whether `statement` only defines or evaluates something, and so checks nothing."""
    if isinstance(statement, ast.Expr):
        return not isinstance(statement.value, ast.Call)
    inert_types = (
        ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
    )
    return isinstance(statement, inert_types | ast.Assign)
