"""Measure page load times in Chromium, for each shape of `benchmarks.shapes` at three sizes.

python -m benchmarks.pages [SHAPE ...]

Each page is loaded in a new browser context, from a server that has just started. It counts as
loaded once its data is rendered, it shows no loading indicator, and the browser is idle.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.shapes import SHAPES, time_call
from tests.support.servers import SubprocessServer

# Each page's path, and a selector that matches once its data is rendered.
PAGES = {
    "Leaderboard": ("/leaderboard", "main tbody tr"),
    "Dashboard": ("/dashboard", "main [role=img] svg path"),
    "Battle browser": ("/battles", "main ol li"),
}
IS_LOADED_SCRIPT = """(selector) => document.querySelector(selector)
    && !document.querySelector('[aria-label="Loading…"]')"""
WAIT_FOR_IDLE_SCRIPT = (
    "new Promise((resolve) => requestAnimationFrame(() => requestIdleCallback(resolve)))"
)


def time_page_load(browser, server, path, selector):
    """Return the formatted time in seconds that the page at `path` takes to load."""
    with browser.new_context(locale="en-US") as context:
        context.request.post(
            f"{server.url}/api/v1/session", data={"token": server.create_token("admin")}
        )
        page = context.new_page()

        def load_page():
            page.goto(server.url + path, wait_until="commit")
            page.wait_for_function(IS_LOADED_SCRIPT, arg=selector, timeout=300_000)
            page.evaluate(WAIT_FOR_IDLE_SCRIPT)

        return time_call(load_page)


def measure_pages(browser, directory, votes):
    """Import `votes` into a new site in `directory`, and return the load time of each page."""
    (directory / "leitai.toml").touch()
    votes.write_parquet(directory / "votes.parquet")
    command = [sys.executable, "-m", "leitai", "import", "votes.parquet"]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    with SubprocessServer(directory) as server:
        return [time_page_load(browser, server, *page) for page in PAGES.values()]


def main(shape_names):
    """Print a Markdown table for the shapes `shape_names`, or for all shapes."""
    chromium = shutil.which("chromium") or sys.exit("This benchmark needs `chromium` on PATH.")
    print(f"| Votes | {' | '.join(f'{name}, s' for name in PAGES)} |")
    print(f"|---|{'--:|' * len(PAGES)}")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for name in shape_names or SHAPES:
            shape = SHAPES[name]
            for size in shape.sizes:
                with tempfile.TemporaryDirectory() as directory:
                    cells = measure_pages(browser, Path(directory), shape.build_votes(size))
                print(f"| {size:,} {shape.unit} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
