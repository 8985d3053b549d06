"""The run time of the tests judge on HumanEval's 164 tasks, and the number of passing answers.

    python -m benchmarks.sandbox [--sandbox bubblewrap|wasm]

LEITAI_REFERENCE_DATA names the directory of public data.
"""

import argparse
import asyncio
import os
import time
from pathlib import Path

import polars as pl

from leitai.core.records import Answer, Reply
from leitai.formats.contents import read_prompts
from leitai.judges import load_judge

FILE_AND_COLUMN_BY_ANSWER_SET = {
    "canonical solutions": ("HumanEval.jsonl.gz", "canonical_solution"),
    "gpt-4": ("gpt-4.jsonl", "completion"),
    "text-davinci-003": ("text-davinci-003.jsonl", "completion"),
}


async def count_passing_answers(data_directory, set_name, sandbox="bubblewrap"):
    """Return the number of answers in the set `set_name` that pass their tests."""
    file_name, column = FILE_AND_COLUMN_BY_ANSWER_SET[set_name]
    prompts = {prompt.id: prompt for prompt in read_prompts(data_directory / "HumanEval.jsonl.gz")}
    answers = pl.read_ndjson(data_directory / file_name).select("task_id", column).rows()
    judge = load_judge("tests", {"tests": {"sandbox": sandbox}}, {})
    scores = [judge.score(prompts[task_id], Answer((Reply(code),))) for task_id, code in answers]
    return sum(score["pass_rate"] for score in await asyncio.gather(*scores))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", default="bubblewrap")
    sandbox = parser.parse_args().sandbox
    data_directory = Path(os.environ["LEITAI_REFERENCE_DATA"]) / "humaneval"
    print("| Answers | Passed, of 164 | Seconds |\n|---|--:|--:|")
    for set_name in FILE_AND_COLUMN_BY_ANSWER_SET:
        start_time = time.perf_counter()
        pass_count = asyncio.run(count_passing_answers(data_directory, set_name, sandbox))
        print(f"| {set_name} | {pass_count:.0f} | {time.perf_counter() - start_time:.1f} |")


if __name__ == "__main__":
    main()
