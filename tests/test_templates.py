"""Each arena template from `leitai init` to its leaderboard, as docs/templates.md describes it."""

import json
import re
from contextlib import ExitStack

import pytest

from tests.support.manual import (
    DEFAULT_PROVIDER_URL,
    DEFAULT_SERVER_URL,
    parse_code_blocks,
    read_page,
    replace_placeholder,
    run_shell_command,
    split_shell_commands,
)
from tests.support.servers import SubprocessServer, wait_until

pytestmark = pytest.mark.slow


class SectionRunner:
    """Runs the commands under one `heading` of the page in order, with only the URLs replaced."""

    def __init__(self, heading, directory, provider_url, exit_stack):
        section = read_page("docs/templates.md").split(f"\n## {heading}\n")[1].split("\n## ")[0]
        self.pending_commands = [
            command
            for block in parse_code_blocks(section)
            if block.language == "sh"
            for command in split_shell_commands(block.code)
        ]
        self.shell_variables = {}
        self._directory = directory
        self._provider_url = provider_url
        self._exit_stack = exit_stack
        self._server = None
        file_pattern = r"in `(\S+jsonl)`.*?```json\n(.*?)```"
        for file_name, content in re.findall(file_pattern, section, re.DOTALL):
            (directory / file_name).write_text(content, encoding="utf-8")

    def run_through(self, substring):
        """Run the pending commands through the first that has `substring`. Return its result."""
        while substring not in self.pending_commands[0]:
            self.run_command(self.pending_commands.pop(0))
        return self.run_command(self.pending_commands.pop(0))

    def run_command(self, command):
        """Run `command`. Return the server for `serve`, stderr for `init`, and otherwise stdout."""
        if command == "leitai serve":
            self._server = self._exit_stack.enter_context(SubprocessServer(self._directory))
            return self._server
        if assignment := re.fullmatch(r"(\w+)=\$\((.*)\)", command):
            self.shell_variables[assignment[1]] = self.run_command(assignment[2]).strip()
            return None
        if command.startswith("curl"):
            command = replace_placeholder(command, DEFAULT_SERVER_URL, self._server.url)
        result = run_shell_command(command, self._directory, self.shell_variables)
        if command.startswith("leitai init"):
            config_path = self._directory / "leitai.toml"
            config = config_path.read_text(encoding="utf-8")
            config = replace_placeholder(config, DEFAULT_PROVIDER_URL, self._provider_url)
            config_path.write_text(config, encoding="utf-8")
            return result.stderr
        return result.stdout


@pytest.fixture
def create_runner(tmp_path, mock_provider):
    with ExitStack() as exit_stack:
        yield lambda heading: SectionRunner(heading, tmp_path, mock_provider.url, exit_stack)


def index_standings(leaderboard):
    return {standing["model"]: standing for standing in leaderboard["models"]}


def list_wins_and_scores(leaderboard, score_name):
    return [
        (standing["model"], standing["wins"], standing["scores"][score_name])
        for standing in leaderboard["models"]
    ]


def test_medical_rates_only_experts_who_review_every_verdict(create_runner, mock_provider):
    mock_provider.set_responses("llama3.2", "The answer is A.")
    mock_provider.set_responses("qwen2.5", "The answer is B.")

    def choose_wrong_answer(body):
        prompt = body["messages"][-1]["content"]
        return "[[A]]" if prompt.index("answer is A.") < prompt.index("answer is B.") else "[[B]]"

    mock_provider.set_responses("llama3.3", choose_wrong_answer)
    runner = create_runner("Medical")
    assert "--role expert" in runner.run_through("init")
    invitation_url = runner.run_through("invite").strip()
    server = runner.run_through("serve")
    expert, voter = server.create_client(), server.create_client("voter")
    assert expert.get("/leaderboard").status_code == 401
    expert.request_json("POST", "/session", {"token": invitation_url.partition("#")[2]})
    assert expert.fetch_leaderboard()["votes"] == 0
    assert expert.post("/battles", json={"prompt": "Hello"}).status_code == 409
    assert voter.post("/review/leases").status_code == 403

    stored_battle = voter.request_json("POST", "/stored-battles")["battle"]
    voter.request_json("POST", f"/stored-battles/{stored_battle['id']}/vote", {"winner": "tie"})
    leases = expert.request_json("POST", "/review/leases")
    assert leases["progress"]["total"] == len(leases["items"]) == 2
    assert not re.search("llama|qwen|referee", json.dumps(leases))
    for item in leases["items"]:
        winner = "model_a" if "is B." in item["turns"][-1]["a"]["text"] else "model_b"
        expert.request_json("POST", f"/review/items/{item['id']}/ruling", {"winner": winner})

    leaderboard = expert.wait_for_leaderboard(2, {"not_an_expert": 1})
    assert leaderboard["source"] == "human"
    assert list_wins_and_scores(leaderboard, "accuracy") == [("qwen", 2, 1), ("llama", 0, 0)]
    assert "from 2 votes (source: human)" in runner.run_through("rank")
    assert "referee" in runner.run_through("judges")
    assert runner.pending_commands == []


def test_medical_accepts_the_published_medqa_file(
    create_runner, mock_provider, reference_data_directory, tmp_path
):
    questions = (reference_data_directory / "medqa/sampled_50.jsonl").read_text(encoding="utf-8")
    mock_provider.set_responses("llama3.2", "The answer is A.")
    mock_provider.set_responses("qwen2.5", "The answer is B.")
    runner = create_runner("Medical")
    (tmp_path / "questions.jsonl").write_text(questions, encoding="utf-8")
    runner.run_through("--judge rules")
    expert = runner.run_command("leitai serve").create_client("expert")
    assert expert.request_json("GET", "/review")["total"] == 50
    correct_options = [json.loads(line)["answer_idx"] for line in questions.splitlines()]
    qwen = index_standings(expert.fetch_leaderboard(judge="rules"))["qwen"]
    assert qwen["scores"]["accuracy"] == pytest.approx(correct_options.count("B") / 50)


def test_support_rates_a_vote_only_while_its_case_is_confirmed_solved(create_runner, mock_provider):
    llama_answer, qwen_answer = "Turn it off.", "Turn it off and on again."
    mock_provider.set_responses("llama3.2", llama_answer)
    mock_provider.set_responses("qwen2.5", qwen_answer)
    runner = create_runner("Support")
    assert "help desk" in runner.run_through("init")
    server = runner.run_through("serve")
    customer, help_desk = server.create_client(), server.create_client()
    help_desk.headers["Authorization"] = f"Bearer {runner.shell_variables['TOKEN']}"

    def vote_for_answer(battle_id, answer):
        answer_a, _ = customer.read_battle_answers(battle_id)
        return customer.submit_vote(battle_id, "model_a" if answer_a == answer else "model_b")

    def confirm_case(battle_id, *, solved):
        help_desk.request_json("POST", f"/battles/{battle_id}/confirmation", {"solved": solved})

    def fetch_resolution_rates():
        standings = index_standings(help_desk.fetch_leaderboard())
        return {model: row["scores"].get("resolution_rate") for model, row in standings.items()}

    def wait_for_resolution_rates(**expected_rates):
        wait_until(lambda: fetch_resolution_rates() == expected_rates)

    confirmed_after_vote, confirmed_before_vote, unsolved = (
        customer.create_answered_battle(f"Refund order {number}") for number in range(3)
    )
    assert vote_for_answer(confirmed_after_vote, qwen_answer)["excluded"] == "unconfirmed"
    help_desk.wait_for_leaderboard(0, {"unconfirmed": 1})
    response = customer.post(f"/battles/{confirmed_after_vote}/confirmation", json={})
    assert response.status_code == 401
    runner.shell_variables["BATTLE"] = confirmed_after_vote
    # The confirmation is sent twice, to check that it is idempotent.
    runner.run_command(runner.pending_commands[0])
    runner.run_through("curl")
    help_desk.wait_for_leaderboard(1, {})
    wait_for_resolution_rates(qwen=1, llama=None)

    confirm_case(confirmed_before_vote, solved=True)
    assert vote_for_answer(confirmed_before_vote, qwen_answer)["excluded"] is None
    vote_for_answer(unsolved, llama_answer)
    help_desk.wait_for_leaderboard(2, {"unconfirmed": 1})
    confirm_case(unsolved, solved=False)
    wait_for_resolution_rates(qwen=1, llama=0)

    confirm_case(confirmed_after_vote, solved=False)
    leaderboard = help_desk.wait_for_leaderboard(1, {"unconfirmed": 2}, category="billing")
    wait_for_resolution_rates(qwen=0.5, llama=0)
    qwen = index_standings(leaderboard)["qwen"]
    win_rate_against_average = 1 / (1 + 10 ** ((1000 - qwen["rating"]) / 400))
    assert qwen["scores"]["combined"] == pytest.approx((win_rate_against_average + 0.5) / 2)
    table = runner.run_through("rank")
    assert re.search(r"Rating +95% interval +resolution_rate +combined", table)
    assert re.search(rf"qwen.* to \d+ +0\.500 +{qwen['scores']['combined']:.3f}", table)
    assert runner.pending_commands == []

    confirm_case(confirmed_after_vote, solved=True)
    help_desk.wait_for_leaderboard(2, {"unconfirmed": 1})
    wait_for_resolution_rates(qwen=1, llama=0)

    withdrawn = customer.create_answered_battle("One more")
    vote_for_answer(withdrawn, qwen_answer)
    confirm_case(withdrawn, solved=True)
    customer.request_json("DELETE", f"/battles/{withdrawn}/vote")
    wait_for_resolution_rates(qwen=1, llama=0.5)


def test_code_is_rated_only_by_unit_tests(create_runner, mock_provider):
    mock_provider.set_responses("llama3.2", "def double(x): return 0\ndef is_even(n): return True")
    mock_provider.set_responses(
        "qwen2.5-coder",
        "Here:\n```python\ndef double(x): return 2 * x\ndef is_even(n): return n % 2 == 0\n```",
    )
    runner = create_runner("Code")
    assert "--judge tests" in runner.run_through("init")
    assert "from 2 votes (source: tests)" in runner.run_through("rank")
    server = runner.run_through("serve")
    assert runner.pending_commands == []
    visitor = server.create_client()
    assert visitor.post("/battles", json={"prompt": "Hello"}).status_code == 409
    human_vote = {"model_a": "llama", "model_b": "qwen", "winner": "model_a"}
    server.create_client("admin").request_json("POST", "/votes", human_vote)
    wait_until(lambda: visitor.fetch_leaderboard(judge="human")["votes"] == 1)
    leaderboard = visitor.fetch_leaderboard()
    assert leaderboard["source"] == "tests"
    assert list_wins_and_scores(leaderboard, "pass_rate") == [("qwen", 2, 1), ("llama", 0, 0.5)]
