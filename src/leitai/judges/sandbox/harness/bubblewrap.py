"""The init process of a bubblewrap sandbox, which runs each case in a child with resource limits.

As PID 1, it cannot be killed from inside the sandbox. It reads a JSON job from standard input, and
writes a JSON list of the cases' failures to standard output, which no child has open.
"""

import json
import os
import resource
import select
import signal
import sys
import time
from contextlib import suppress

from leitai.judges.sandbox.harness.case import MAX_OUTPUT_SIZE, run_case
from leitai.judges.sandbox.harness.guard import InstrumentedCase

_MAX_PROCESSES = 32
_POLL_INTERVAL_SECONDS = 0.25


def main() -> None:
    """Run the job from standard input."""
    if os.getpid() != 1:
        sys.exit("The harness must be PID 1 of a sandbox.")
    os.environ.clear()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    job = json.load(sys.stdin)
    failures = [
        _run_case_in_child(job["statements"], case, job["timeout_seconds"], job["memory_bytes"])
        for case in job["cases"]
    ]
    json.dump(failures, sys.stdout)


def _run_case_in_child(
    statements: list[str], case: InstrumentedCase, timeout_seconds: int, memory_bytes: int
) -> str:
    """Run `case` in a child process, and return its failure, or "" for a pass."""
    # Only a report between two copies of this token counts, so an answer cannot forge a pass.
    token = os.urandom(16).hex().encode()
    read_fd, write_fd = os.pipe()
    child_pid = os.fork()
    if not child_pid:
        # Bound now, because the answer could replace them.
        write_bytes, exit_process = os.write, os._exit
        try:
            os.close(read_fd)
            _apply_limits(timeout_seconds, memory_bytes)
            write_bytes(write_fd, b"+")
            failure = run_case(statements, case)
            write_bytes(write_fd, token + failure.encode(errors="replace") + token)
        finally:
            exit_process(0)
    os.close(write_fd)
    if os.read(read_fd, 1) != b"+":
        sys.exit("The resource limits could not be set.")
    has_finished = _wait_for_child(read_fd, child_pid, timeout_seconds)
    report = os.read(read_fd, 1 << 16).split(token) if has_finished else []
    os.close(read_fd)
    wait_status = _kill_children(child_pid)
    if len(report) > 2:
        return report[1].decode(errors="replace")
    has_timed_out = not has_finished or os.waitstatus_to_exitcode(wait_status) == -signal.SIGXCPU
    return "timed out" if has_timed_out else "exited early"


def _apply_limits(timeout_seconds: int, memory_bytes: int) -> None:
    """Redirect this process's output to an unlinked file, and set its resource limits."""
    output_fd = os.open("/tmp", os.O_TMPFILE | os.O_WRONLY)
    os.dup2(output_fd, 1)
    os.dup2(output_fd, 2)
    for limit, soft, hard in (
        (resource.RLIMIT_CPU, timeout_seconds, timeout_seconds + 1),
        (resource.RLIMIT_AS, memory_bytes, memory_bytes),
        (resource.RLIMIT_NPROC, _MAX_PROCESSES, _MAX_PROCESSES),
        (resource.RLIMIT_FSIZE, MAX_OUTPUT_SIZE, MAX_OUTPUT_SIZE),
        (resource.RLIMIT_NOFILE, 64, 64),
        (resource.RLIMIT_CORE, 0, 0),
    ):
        resource.setrlimit(limit, (soft, hard))


def _wait_for_child(read_fd: int, child_pid: int, timeout_seconds: int) -> bool:
    """Wait until the child reports or exits. Return False if it idles for `timeout_seconds`.

    The kernel enforces the CPU time limit. Time spent waiting for a busy CPU is not counted.
    """
    clock_id = ~child_pid << 3 | 2  # Linux's id for the child's CPU clock.
    idle_seconds, cpu_seconds = 0.0, 0.0
    for _ in range(round(30 * timeout_seconds / _POLL_INTERVAL_SECONDS)):
        if select.select([read_fd], [], [], _POLL_INTERVAL_SECONDS)[0]:
            return True
        previous_cpu_seconds, cpu_seconds = cpu_seconds, time.clock_gettime(clock_id)
        if cpu_seconds - previous_cpu_seconds < _POLL_INTERVAL_SECONDS / 100:
            idle_seconds += _POLL_INTERVAL_SECONDS
        if idle_seconds >= timeout_seconds:
            break
    return False


def _kill_children(child_pid: int) -> int:
    """Kill every other process in the sandbox, and return the wait status of `child_pid`."""
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    wait_status = os.waitpid(child_pid, 0)[1]
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return wait_status
