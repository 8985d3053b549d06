"""A program that runs a job as bubblewrap.py does, with each case in a new WebAssembly CPython.

It is a separate process because Eryx gives the guest the host's standard streams.
"""

import json
import os
import sys
from pathlib import Path

import eryx

# Instructions are counted instead of time, so that results do not depend on the machine's load.
_FUEL_PER_SECOND = 20_000_000_000
_WALL_CLOCK_FACTOR = 10


def main() -> None:
    """Run the job from standard input. The argument is a cache directory private to the user."""
    # Eryx unpacks its runtime into the temporary directory. In a shared one, another user's copy
    # could block it, or be executed.
    Path(sys.argv[1]).mkdir(mode=0o700, parents=True, exist_ok=True)
    os.environ.update(TMPDIR=sys.argv[1], TMP=sys.argv[1])
    job = json.load(sys.stdin)
    limits = eryx.ResourceLimits(
        execution_timeout_ms=1000 * _WALL_CLOCK_FACTOR * job["timeout_seconds"],
        max_fuel=_FUEL_PER_SECOND * job["timeout_seconds"],
        max_memory_bytes=job["memory_bytes"],
    )
    # Start a sandbox before stderr is redirected, so that a startup error is reported.
    eryx.Sandbox(resource_limits=limits).execute("pass")
    with os.fdopen(os.dup(1), "w") as result_stream, Path(os.devnull).open("w") as null_stream:
        os.dup2(null_stream.fileno(), 1)
        os.dup2(null_stream.fileno(), 2)
        failures = [_run_case_in_guest(job["statements"], case, limits) for case in job["cases"]]
        json.dump(failures, result_stream)


def _run_case_in_guest(statements: list[str], case: object, limits: eryx.ResourceLimits) -> str:
    """Run `case` in a new interpreter, and return its failure, or "" for a pass."""
    guard_source, case_source = (
        Path(__file__).with_name(name).read_text("utf-8") for name in ("guard.py", "case.py")
    )
    # Eryx reads `result` only if the script runs to its end.
    script = (
        "import sys, types\n"
        "guard = sys.modules['leitai.judges.sandbox.harness.guard'] = types.ModuleType('guard')\n"
        f"exec({guard_source!a}, vars(guard))\n"
        f"{case_source}\nimport os\nos.environ.clear()\n"
        f"result = run_case({statements!a}, {case!a})\n"
    )
    try:
        failure = eryx.Sandbox(resource_limits=limits).execute(script).result
    except TimeoutError, eryx.ResourceLimitError:
        return "timed out"
    except eryx.ExecutionError:
        return "exited early"
    return failure if isinstance(failure, str) else "exited early"


if __name__ == "__main__":
    main()
