"""A real Leitai server whose models use the mock provider, and an API client for it."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import httpx
import uvicorn

from leitai.auth.tokens import issue_token
from leitai.runtime.site import open_site
from leitai.server.app import create_app
from leitai.server.process import build_uvicorn_config


def build_arena_toml(
    url,
    top_level="",
    provider="",
    tables="",
    models=("alpha", "beta"),
    settings="starts_thinking = false",
):
    """Return a leitai.toml whose `models` use the mock provider at `url` under the same names.

    `top_level` holds top-level settings, `provider` the provider's, and `tables` further tables.
    Each model gets `settings`, whose default lets even its first reply stream.
    """
    model_table = f'provider = "lab"\n{settings}\n'
    model_tables = "".join(f"[models.{json.dumps(name)}]\n{model_table}" for name in models)
    provider_table = f'[providers.lab]\nbase_url = "{url}"\nretries = 0\n{provider}'
    return f"{top_level}\n{provider_table}\n{model_tables}\n{tables}"


class ServerFixture:
    """A server at `url` for the `leitai.toml` in `directory`. It logs to the file `log`."""

    def __init__(self, directory):
        self.directory = directory
        self.log = directory / "server.log"
        self._clients = ExitStack()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc_info):
        self._clients.close()
        self.stop()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    @contextmanager
    def open_test_site(self):
        """Open the server's site, as a command does."""
        with open_site(self.directory / "leitai.toml") as site:
            yield site

    def create_token(self, role, name=None, arena=None, days=1):
        """Return a token as `leitai token` does, but without starting a process."""
        with self.open_test_site() as site, site.datastore.begin_transaction() as transaction:
            is_site_wide = role == "admin" and arena is None
            stored_arena = None if is_site_wide else transaction.catalog.get_arena(arena or "main")
            return issue_token(transaction, site.secret, name or role, role, stored_arena, days)

    def create_client(self, role=None, name=None, arena=None):
        """Return an `ApiClient` with its own cookies, and with a token if `role` is set."""
        headers = (
            {"Authorization": f"Bearer {self.create_token(role, name, arena)}"} if role else {}
        )
        params = {"arena": arena} if arena else {}
        client = ApiClient(
            base_url=f"{self.url}/api/v1", headers=headers, params=params, timeout=60, verify=False
        )
        return self._clients.enter_context(client)


class ThreadedServer(ServerFixture):
    """The real server in a thread, which starts much faster than a process."""

    def start(self):
        self._exit_stack = ExitStack()
        site = self._exit_stack.enter_context(self.open_test_site())
        listener = self._exit_stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        handler = logging.FileHandler(self.log)
        logging.root.addHandler(handler)
        self._exit_stack.callback(handler.close)
        self._exit_stack.callback(logging.root.removeHandler, handler)
        uvicorn_config = build_uvicorn_config(site, partial(create_app, site))
        self._server = uvicorn.Server(uvicorn_config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        wait_until(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()
        self._exit_stack.close()


class SubprocessServer(ServerFixture):
    """`leitai serve` in a subprocess."""

    def __init__(self, directory, *arguments, env=None):
        super().__init__(directory)
        self._command = [sys.executable, "-m", "leitai", "serve", *arguments]
        self._env = os.environ | (env or {})
        self._port = "0"

    def start(self):
        """Start the server. A restart reuses the previous port."""
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self._command, "--port", self._port],
                cwd=self.directory,
                env=self._env,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                process_group=0,
            )
        first_line = self.process.stdout.readline()
        assert first_line, self.log.read_text()
        self.url = first_line.split()[-1]
        self._port = self.url.rpartition(":")[2]
        httpx.get(f"{self.url}/healthz", timeout=60).raise_for_status()

    def stop(self):
        self.process.terminate()
        self.process.communicate(timeout=70)

    def kill(self):
        """Send SIGKILL to the server and its worker processes."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


class ApiClient(httpx.Client):
    """An HTTP client with shortcuts for the common API requests."""

    def request_json(self, method, path, body=None, /, **params):
        """Send a request, assert that it succeeds, and return its JSON body, if any."""
        response = self.request(method, path, json=body, params=self.params.merge(params))
        assert response.is_success, response.text
        return response.json() if response.content else None

    def iter_battle_events(self, battle_id):
        """Yield the name and data of each event in the battle's stream, as it arrives."""
        with self.stream("GET", f"/battles/{battle_id}/stream") as response:
            assert response.is_success, response.read()
            for line in response.iter_lines():
                if line.startswith("event: "):
                    event_name = line.removeprefix("event: ")
                elif line.startswith("data: "):
                    yield event_name, json.loads(line.removeprefix("data: "))

    def read_battle_answers(self, battle_id):
        """Return both streamed answers, asserting that the stream ends with `done`."""
        *deltas, last_event = self.iter_battle_events(battle_id)
        assert last_event == ("done", {})
        return tuple(
            "".join(delta["text"] for _, delta in deltas if delta["side"] == side) for side in "ab"
        )

    def start_battle(self, prompt="Hello"):
        return self.request_json("POST", "/battles", {"prompt": prompt})["id"]

    def create_answered_battle(self, prompt="Hello"):
        """Return the id of a new battle whose answers are complete."""
        battle_id = self.start_battle(prompt)
        self.read_battle_answers(battle_id)
        return battle_id

    def submit_vote(self, battle_id, winner="model_a"):
        return self.request_json("POST", f"/battles/{battle_id}/vote", {"winner": winner})

    def fetch_leaderboard(self, **params):
        return self.request_json("GET", "/leaderboard", **params)

    def wait_for_leaderboard(self, votes, excluded=None, **params):
        """Return the leaderboard once it counts `votes` and, if set, `excluded` votes."""

        def find_current_leaderboard():
            leaderboard = self.fetch_leaderboard(**params)
            is_current = leaderboard["votes"] == votes and excluded in (
                None,
                leaderboard["excluded"],
            )
            return leaderboard if is_current else None

        return wait_until(find_current_leaderboard)


def wait_until(check, timeout_seconds=20):
    """Poll `check` and return its first truthy result. Fail after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"Timed out after {timeout_seconds} seconds."
        time.sleep(0.05)
    return result
