"""Installation from a wheel and from Git, outside the repository and without Node.js on PATH."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.servers import SubprocessServer, build_arena_toml

REPOSITORY_ROOT = Path(__file__).parents[1]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture
def run_without_node(tmp_path):
    """Return a function that runs a command with every executable on PATH except Node.js."""
    tools_directory = tmp_path / "tools"
    tools_directory.mkdir()
    names = {path.name for directory in os.get_exec_path() for path in Path(directory).glob("*")}
    for name in names - {"node", "nodejs", "npm", "npx"}:
        if executable := shutil.which(name):
            (tools_directory / name).symlink_to(executable)
    env = os.environ | {"PATH": str(tools_directory)}
    return lambda *command: subprocess.run(command, cwd=tmp_path, env=env, check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_leitai_serves_the_page_and_runs_a_battle(
    source, run_without_node, mock_provider, tmp_path
):
    uv = [sys.executable, "-m", "uv"]
    if source == "wheel":
        run_without_node(
            *uv, "build", "--python", sys.executable, "--out-dir", "dist", REPOSITORY_ROOT
        )
        [package] = tmp_path.glob("dist/*.whl")
    else:
        package = f"git+{REPOSITORY_ROOT.as_uri()}"
    python = tmp_path / "venv/bin/python"
    run_without_node(*uv, "venv", "--python", sys.executable, "venv")
    run_without_node(*uv, "pip", "install", "--python", python, package)

    (tmp_path / "leitai.toml").write_text(build_arena_toml(mock_provider.url))
    server = SubprocessServer(tmp_path, env={"PATH": str(tmp_path / "tools")})
    server._command = [python.with_name("leitai"), "serve"]
    with server:
        script_path = re.search(r'src="(/assets/[^"]+\.js)"', httpx.get(server.url).text)[1]
        assert "/api/v1/session" in httpx.get(server.url + script_path).text
        voter = server.create_client()
        voter.request_json("GET", "/session")
        vote_result = voter.submit_vote(voter.create_answered_battle())
        assert {vote_result["model_a"], vote_result["model_b"]} == {"alpha", "beta"}
        voter.wait_for_leaderboard(1)
