"""Throughput and latency of leaderboard reads and votes, measured with wrk."""

import json
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx

from tests.support.servers import wait_until

CONNECTION_COUNT = 64
REPORT_SCRIPT = """
function done(summary, latency)
  local e = summary.errors
  print(string.format('RESULT {"rate": %f, "p99": %f, "failed": %d}',
    summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""
VOTE_SCRIPT_TEMPLATE = """
local sent = 0
function request()
  sent = sent + 1
  local a = math.random(50) - 1
  local body = string.format(
    '{"id": "%s-%%d", "model_a": "model-%%d", "model_b": "model-%%d", "winner": "model_a"}',
    sent, a, (a + math.random(49)) %% 50)
  local headers = {["Content-Type"] = "application/json", Authorization = "%s"}
  return wrk.format("POST", nil, headers, body)
end
"""


def run_wrk(directory, url, duration_seconds, request_script=""):
    """Run wrk against `url`, and return its `rate` in requests/s and its `p99` latency in ms."""
    script_path = directory / "load.lua"
    script_path.write_text(request_script + REPORT_SCRIPT)
    options = ["-t1", f"-c{CONNECTION_COUNT}", f"-d{duration_seconds}s", "-s", script_path]
    output = subprocess.run(
        ["wrk", *options, url], capture_output=True, text=True, check=True
    ).stdout
    result = json.loads(re.search("RESULT (.*)", output)[1])
    assert not result["failed"], output
    return result


@contextmanager
def serve_bare_route():
    """Serve `benchmarks.load.bare` in a subprocess, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = ["--port", str(port), "--no-access-log", "--log-level", "warning"]
    process = subprocess.Popen(
        [sys.executable, "-m", "uvicorn", "benchmarks.load.bare:app", *options]
    )
    url = f"http://127.0.0.1:{port}/"

    def try_request():
        with suppress(httpx.TransportError):
            return httpx.get(url)

    try:
        wait_until(try_request)
        yield url
    finally:
        process.terminate()
        process.wait()


def measure_vote_load(server, duration_seconds):
    """Send votes at the maximum rate. Return wrk's result and the maximum leaderboard lag.

    The lag is the time in seconds from a probe vote's acknowledgement until the leaderboard
    counts that vote.
    """
    admin = server.create_client("admin")
    script = VOTE_SCRIPT_TEMPLATE % (time.time(), admin.headers["Authorization"])
    probe_vote = {"model_a": "model-0", "model_b": "model-1", "winner": "tie", "excluded": "probe"}

    def fetch_probe_count():
        return admin.fetch_leaderboard()["excluded"].get("probe", 0)

    probe_count = fetch_probe_count()
    lags = []
    with ThreadPoolExecutor(1) as pool:
        url = f"{server.url}/api/v1/votes"
        wrk_future = pool.submit(run_wrk, server.directory, url, duration_seconds, script)
        while not wrk_future.done():
            admin.request_json("POST", "/votes", probe_vote)
            start_time = time.perf_counter()
            probe_count += 1
            wait_until(lambda expected_count=probe_count: fetch_probe_count() == expected_count)
            lags.append(time.perf_counter() - start_time)
    return wrk_future.result(), max(lags)
