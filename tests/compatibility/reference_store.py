"""A fixed sequence of commands and HTTP requests that fills a SQLite store.

`tests/store/released/0.1.0-runs.sql` is the result of `write_store` under release 0.1.0. Changing
the inputs in this module invalidates the comparison with that dump.
"""

import asyncio
import json
import re
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from pathlib import Path

from tests.support.mock_provider import MockProviderServer
from tests.support.servers import ThreadedServer, wait_until

RELEASED_DUMP = Path(__file__).parents[1] / "store/released/0.1.0-runs.sql"
DATABASE_PATH = ".leitai/leitai.db"
SALT = "0123456789abcdef0123456789abcdef"
CONFIG = """
[providers.lab]
base_url = "{url}"
retries = 0

[models.alpha]
provider = "lab"
starts_thinking = false
input_price = 1
output_price = 2

[models.beta]
provider = "lab"
model = "acme/beta"
system_prompt = "Be brief."
temperature = 0.5
starts_thinking = false

[judges.referee]
kind = "llm"
provider = "lab"
model = "acme/judge"

[arenas.main.review]
share = 0.8
second_opinions = 0.5
"""
PROMPTS = [
    {"prompt": "What is 6 x 7?", "id": "product", "reference": "42", "category": "math"},
    {"prompt": "法国的首都是哪里？", "system": "用中文回答。", "language": "zh"},
    {"prompt": ["Name a colour.", "Name another one."], "category": "chat"},
    {"prompt": "Which is a gas?", "context": "At 20 °C.", "choices": ["Iron", "Neon"]},
    {"prompt": "Why is the sun green?", "expectation": "Rejects the premise."},
    {"prompt": "Give a postcode.", "rules": [{"kind": "regex", "value": r"\d{5}"}]},
    {"prompt": "Write double(x).", "tests": ["assert double(2) == 4"]},
]
PENDING_PROMPTS = [["First turn.", "Interrupted turn."], "Interrupted judgment."]
VOTES_CSV = """model_a,model_b,winner,voter,prompt,count
alpha,beta,model_a,ann,What is 6 x 7?,5
beta,alpha,model_a,李雷,  Café or tea?  ,3
beta,legacy,tie,ann,法国的首都是哪里？,2
legacy,alpha,model_b,bob,Café or tea?,4
legacy,beta,model_a,bob,What is 6 x 7?,1
"""
API_VOTE = {
    "id": "order-17",
    "model_a": "alpha",
    "model_b": "beta",
    "winner": "both_bad",
    "voter": "ann",
    "prompt": "What is 6 x 7?",
    "response_a": "**42**",
    "response_b": "# 41",
    "category": "math",
    "time": "2026-01-02T03:04:05Z",
}
LIVE_PROMPT = "  What IS\t6 x 7? "


def judge_by_checksum(request):
    """Return `[[PASS]]` for a grade, and otherwise prefer the answer with the higher CRC-32."""
    answers = dict(re.findall(r"<answer_([AB])\w* \w+>\n(.*)", get_last_message(request)))
    if not answers:
        return "It does. [[PASS]]"
    winner = max(answers, key=lambda side: zlib.crc32(answers[side].encode()))
    return f"It is clearer. [[{winner}]]"


def get_last_message(request):
    return request["messages"][-1]["content"]


def write_inputs(directory, provider_url):
    """Write the configuration, the prompt files and the vote file to `directory`."""
    files = {
        "leitai.toml": CONFIG.format(url=provider_url),
        "prompts.jsonl": "".join(f"{json.dumps(prompt)}\n" for prompt in PROMPTS),
        "queued.jsonl": '{"prompt": "Queued prompt."}\n',
        "votes.csv": VOTES_CSV,
    }
    for name, content in files.items():
        (directory / name).write_text(content, encoding="utf-8")


def restore_released_store(directory):
    """Create the database in `directory` from `RELEASED_DUMP`."""
    (directory / DATABASE_PATH).parent.mkdir()
    with closing(sqlite3.connect(directory / DATABASE_PATH)) as database:
        database.executescript(RELEASED_DUMP.read_text(encoding="utf-8"))


def execute_sql(directory, statement):
    """Execute and commit `statement` on the database in `directory`, and return its rows."""
    with closing(sqlite3.connect(directory / DATABASE_PATH, timeout=30)) as database, database:
        return database.execute(statement).fetchall()


def run_command(directory, command_line, expected_status=0):
    command = [sys.executable, "-m", "leitai", *command_line.split()]
    result = subprocess.run(
        command, cwd=directory, capture_output=True, encoding="utf-8", check=False
    )
    assert result.returncode == expected_status, result.stderr


def write_store(directory):
    """Store human votes, and a finished, a gate, an interrupted and a queued run in `directory`."""
    with MockProviderServer() as provider:
        provider.set_responses("acme/judge", judge_by_checksum)
        write_inputs(directory, provider.url)
        run_command(directory, "token --role admin --name admin")
        execute_sql(directory, f"UPDATE site SET salt = '{SALT}'")
        run_command(directory, "import votes.csv")
        run_command(directory, "run prompts.jsonl --judge referee --max-calls 100")
        gate = "gate beta alpha --judge referee --prompts prompts.jsonl --margin 20 --category math"
        run_command(directory, gate, expected_status=3)
        with ThreadedServer(directory) as server:
            admin, voter = server.create_client("admin"), server.create_client("voter")
            admin.request_json("POST", "/votes", API_VOTE)
            voter.submit_vote(voter.create_answered_battle(LIVE_PROMPT), "tie")
            battle = voter.request_json("POST", "/stored-battles")["battle"]
            voter.request_json("POST", f"/stored-battles/{battle['id']}/vote", {"winner": "tie"})
            start_blocked_run(directory, provider, admin)
        run_command(directory, "run queued.jsonl --judge referee --detach")


def start_blocked_run(directory, provider, admin):
    """Start a run on `PENDING_PROMPTS`, and return once only calls that never end remain.

    The call cache then holds the first turn of both models and one order of a judgment.
    """

    async def block_second_turn(request):
        if get_last_message(request) == "Interrupted turn.":
            await asyncio.Event().wait()
        return "Alpha's answer."

    async def block_one_order(request):
        if "[[A]]" in (reply := judge_by_checksum(request)):
            await asyncio.Event().wait()
        return reply

    def count_rows(table):
        return execute_sql(directory, f"SELECT count(*) FROM {table}")[0][0]

    provider.set_responses("alpha", block_second_turn)
    provider.set_responses("acme/judge", block_one_order)
    expected_answer_count = count_rows("answers") + 3
    prompts = [{"prompt": prompt} for prompt in PENDING_PROMPTS]
    admin.request_json(
        "POST", "/runs", {"judge": "referee", "prompt_set": "pending", "prompts": prompts}
    )
    wait_until(lambda: count_rows("answers") == expected_answer_count)
    wait_until(lambda: count_rows("replies") == 3)
