"""Execution of one test case on an answer's code, in a process that is discarded afterwards."""

import builtins
import io
import sys
from types import FunctionType, ModuleType

from leitai.judges.sandbox.harness.guard import Guard, InstrumentedCase

# A private copy, so that an answer that patches the builtins does not affect this module.
globals()["__builtins__"] = dict(vars(builtins))

MAX_OUTPUT_SIZE = 8 << 20
"""The limit on printed characters and, under bubblewrap, on the bytes of one file."""


class _OutputSink(io.TextIOBase):
    """Discards output, and raises `OSError` once it exceeds `MAX_OUTPUT_SIZE` characters."""

    character_count = 0

    def write(self, text: str) -> int:
        self.character_count += len(text)
        if self.character_count > MAX_OUTPUT_SIZE:
            raise OSError("output limit exceeded")
        return len(text)


def run_case(statements: list[str], case: InstrumentedCase) -> str:
    """Run the answer's `statements` and then `case`. Return the failure, or "" for a pass."""
    module = sys.modules["answer"] = ModuleType("answer")
    vars(module)["__builtins__"] = builtins
    sys.stdout = sys.stderr = _OutputSink()
    if any("random" in source for source in (case["source"], *statements)):
        __import__("random").seed(0)
    # Compiled first, so that the answer cannot change how the case is run.
    run_test = FunctionType(compile(case["source"], "<test>", "exec"), vars(module))
    guard = Guard(case)
    first_error_suffix = ""
    try:
        for statement in statements:
            try:
                exec(statement, vars(module))
            except Exception as error:
                # A failing usage example must not fail a correct function.
                first_error_suffix = first_error_suffix or f", after {_format_error(error)}"
        vars(module).update(guard.injected_globals)
        guard.check_patches()
        run_test()
        guard.check_patches()
    except SystemExit:
        return "exited early"
    except BaseException as error:
        return guard.violation or _format_error(error) + first_error_suffix
    return guard.violation


def _format_error(error: BaseException) -> str:
    return f"{type(error).__name__ or 'Error'}: {str(error)[:200]}".removesuffix(": ")
