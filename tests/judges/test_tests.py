"""The tests judge. Isolation is tested only on files and listeners that these tests create."""

import asyncio
import socket
import sys

import pytest

from benchmarks.sandbox import count_passing_answers
from leitai.core.errors import ConfigError, InputError
from leitai.core.plugins import require_extra
from leitai.core.records import Prompt, UnitTests
from leitai.formats.contents import read_path, read_prompts
from leitai.judges.sandbox.runner import SandboxError
from tests.support.judge_battles import (
    CORRECT_SOLUTION,
    build_answer,
    build_tests_judge,
    compare_in_both_orders,
)

TWO_CASE_PROMPT = Prompt(("Double it.",), tests=UnitTests(("assert f(0) == 0", "assert f(2) == 4")))
ONE_CASE_PROMPT = Prompt(("Double it.",), tests=UnitTests(("assert f(2) == 4",)))


async def run_lines(judge, *lines):
    """Return the summary for a function that runs `lines` and then returns the correct result."""
    answer = "\n    ".join(("def f(x):", "import os, sys", *lines, "return 2 * x"))
    return (await judge.evaluate_answer(ONE_CASE_PROMPT, build_answer(answer))).summary


async def test_the_higher_pass_rate_wins(sandboxed_judge):
    verdict = await compare_in_both_orders(
        sandboxed_judge, TWO_CASE_PROMPT, CORRECT_SOLUTION, "def f(x):\n    return x"
    )
    assert (verdict.winner, verdict.scores_a, verdict.scores_b) == (
        "model_a",
        {"pass_rate": 1},
        {"pass_rate": 0.5},
    )
    assert verdict.reason == "A passes 2 of 2. B passes 1 of 2 (AssertionError)."
    no_code_verdict = await compare_in_both_orders(sandboxed_judge, TWO_CASE_PROMPT, "", "No idea.")
    assert (no_code_verdict.winner, no_code_verdict.doubt) == ("both_bad", None)
    assert (
        await compare_in_both_orders(sandboxed_judge, Prompt(("Hello",)), CORRECT_SOLUTION, "")
    ).doubt == "no_rule"


@pytest.mark.parametrize(
    "line",
    [
        "sys.exit(0)",
        "os._exit(0)",
        "print('[\"\"]', file=sys.__stdout__, flush=True); os._exit(0)",
        "os.write(4, b'[\"\"] passed'); os._exit(0)",
    ],
)
async def test_an_early_exit_fails(sandboxed_judge, line):
    assert (await run_lines(sandboxed_judge, line)).startswith("passes 0")
    assert await sandboxed_judge.score(
        ONE_CASE_PROMPT, build_answer(f"{CORRECT_SOLUTION}\nimport os, sys\n{line.split('; ')[-1]}")
    ) == {"pass_rate": 0}


@pytest.mark.parametrize(
    ("line", "expected_failure"),
    [
        ("while True: pass", "timed out"),
        ("bytearray(1 << 29)", "MemoryError"),
        ("while True: print('x' * 9999)", "output limit exceeded"),
    ],
)
async def test_time_memory_and_output_are_limited(sandboxed_judge, line, expected_failure):
    assert expected_failure in await run_lines(sandboxed_judge, line)


async def test_host_files_environment_and_network_are_inaccessible(
    sandboxed_judge, tmp_path, monkeypatch
):
    monkeypatch.setenv("LAB_KEY", "secret")
    assert await run_lines(sandboxed_judge, "assert not os.environ") == "passes 1 of 1"
    (tmp_path / "private").write_text("secret")
    assert "FileNotFoundError" in await run_lines(
        sandboxed_judge, f"open({str(tmp_path / 'private')!r})"
    )
    assert "FileNotFoundError" in await run_lines(sandboxed_judge, f"open({__file__!r})")
    await run_lines(sandboxed_judge, f"open({str(tmp_path / 'made')!r}, 'w')")
    assert not (tmp_path / "made").exists()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        connect_line = f"__import__('socket').create_connection({listener.getsockname()})"
        assert (await run_lines(sandboxed_judge, connect_line)).startswith("passes 0")
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_bubblewrap_allows_normal_code_and_limits_sleep_forks_and_disk():
    judge = build_tests_judge(seconds=1)
    normal_lines = (
        "import decimal, hashlib, sqlite3, concurrent.futures as c",
        "open('scratch', 'w').write('x')",
        "assert list(c.ThreadPoolExecutor(4).map(abs, [-1])) == [1]",
    )
    assert await run_lines(judge, *normal_lines) == "passes 1 of 1"
    assert "timed out" in await run_lines(judge, "__import__('time').sleep(60)")
    fork_loop = "for _ in range(100): os.fork() or (__import__('time').sleep(9), os._exit(0))"
    assert "BlockingIOError" in await run_lines(judge, fork_loop)
    write_loop = "for n in range(20): open(str(n), 'wb').write(bytes(1 << 22))"
    assert "No space left" in await run_lines(judge, write_loop)
    assert "Read-only" in await run_lines(judge, "open('/made', 'w')")


async def test_time_spent_waiting_for_the_cpu_is_not_counted():
    """Three busy processes on the same CPU stretch 0.5 s of work to 2 s, under a limit of 1 s."""
    summary = await run_lines(
        build_tests_judge(seconds=1),
        "import time; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
        "is_child = not all(os.fork() for _ in range(3))",
        "while is_child or time.process_time() < 0.5: pass",
    )
    assert summary == "passes 1 of 1"


async def test_an_answer_in_many_battles_runs_once():
    judge = build_tests_judge()
    nondeterministic_answer = build_answer(
        "def f(x):\n    raise ValueError(__import__('os').urandom(8).hex())"
    )
    verdicts = await asyncio.gather(
        *(
            judge.compare(ONE_CASE_PROMPT, nondeterministic_answer, build_answer(""), None)
            for _ in range(9)
        )
    )
    assert len({verdict.reason for verdict in verdicts}) == 1


async def test_uncalled_test_functions_are_run_and_invalid_cases_rejected():
    judge = build_tests_judge()
    for case in ("def test_f():\n    assert f(1) == 9", "def check(g):\n    assert g(1) == 9"):
        prompt = Prompt(("?",), tests=UnitTests((case,), entry_point="f"))
        assert await judge.score(prompt, build_answer(CORRECT_SOLUTION)) == {"pass_rate": 0}
    for case, message in [("assert f(", "not valid Python"), ("f(1) == 9", "checks nothing")]:
        with pytest.raises(InputError, match=f"test 1.*{message}"):
            await judge.score(
                Prompt(("?",), tests=UnitTests((case,))), build_answer(CORRECT_SOLUTION)
            )
    invalid_tests = UnitTests(("def check(g):\n    assert g(1) == 2",), entry_point="my f")
    with pytest.raises(InputError, match="entry_point 'my f'"):
        await judge.score(Prompt(("?",), tests=invalid_tests), build_answer(CORRECT_SOLUTION))


@pytest.mark.parametrize("script", ["echo 'No permission' >&2; exit 1", "exit 0"])
async def test_a_missing_or_failing_sandbox_raises_an_error(tmp_path, monkeypatch, script):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ConfigError, match="apt install bubblewrap"):
        build_tests_judge()
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(SandboxError, match="user namespaces"):
        await build_tests_judge().compare(
            ONE_CASE_PROMPT, build_answer(CORRECT_SOLUTION), build_answer(""), None
        )


@pytest.mark.slow
@pytest.mark.parametrize(("model", "pass_count"), [("gpt-4", 134), ("text-davinci-003", 93)])
async def test_humaneval_answers_have_the_known_pass_counts(
    reference_data_directory, model, pass_count
):
    data_directory, judge = reference_data_directory / "humaneval", build_tests_judge()
    prompts = {prompt.id: prompt for prompt in read_prompts(data_directory / "HumanEval.jsonl.gz")}
    answers = read_path(data_directory / f"{model}.jsonl").answers
    scores = await asyncio.gather(
        *(judge.score(prompts[imported.prompt], imported.answer) for imported in answers)
    )
    assert (len(scores), sum(score["pass_rate"] for score in scores)) == (164, pass_count)


@pytest.mark.slow
async def test_all_canonical_humaneval_solutions_pass(reference_data_directory):
    assert (
        await count_passing_answers(reference_data_directory / "humaneval", "canonical solutions")
        == 164
    )


@pytest.mark.parametrize("sandbox", ["wasm", None])
def test_the_install_advice_for_wasm_is_that_of_every_extra(tmp_path, monkeypatch, sandbox):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "eryx", None)
    with pytest.raises(ConfigError) as extra_error, require_extra("wasm", "sandbox"):
        raise ImportError(name="eryx")
    with pytest.raises(ConfigError) as sandbox_error:
        build_tests_judge(sandbox)
    assert str(extra_error.value).endswith("run: pip install '.[wasm]'")
    assert str(sandbox_error.value).endswith("run: pip install '.[wasm]'")
