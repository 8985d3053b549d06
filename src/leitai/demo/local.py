"""The lifecycle of the demo's model servers, and the configuration that points to them."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile

from leitai.core.errors import ConfigError, UnavailableError
from leitai.demo import model_server
from leitai.demo.model_server import PARALLEL_SLOT_COUNT
lazy from leitai.demo.weights import ensure_gguf_file

REPOSITORY_BY_MODEL = {
    "smollm2-135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "smollm2-360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
}

_CONFIG_HEADER = (
    "# `leitai demo` overwrites this file at every start. To create your own, run `leitai init`.\n"
)
# Without a system prompt, the chat template inserts a default one that names the model.
_MODEL_CONFIG_TEMPLATE = """
[providers.{name}]
base_url = "{url}/v1"
concurrency = {slot_count}
timeout = 300

[models.{name}]
provider = "{name}"
system_prompt = "You are a helpful assistant."
max_tokens = 512
starts_thinking = false
"""
# A model this small ends its reply with a verdict only if a llama.cpp grammar forces it to.
_JUDGE_CONFIG = r"""
[judges.referee]
kind = "llm"
provider = "smollm2-360m"
model = "smollm2-360m"
extra.grammar = 'root ::= [A-Za-z0-9 ,.]{1,120} "\n[[" [ABC] "]]"'
"""


@contextmanager
def serve_local_models() -> Iterator[str]:
    """Serve both models on loopback, and yield the text of a `leitai.toml` for them."""
    if not all(map(find_spec, ("filelock", "gguf", "huggingface_hub", "xllamacpp"))):
        raise ConfigError(
            "The demo requires optional packages. In Leitai's source directory, run: "
            "pip install '.[demo]'",
            code="demo_packages_missing",
        )
    thread_count = max(1, min(4, _count_idle_cores() // len(REPOSITORY_BY_MODEL)))
    gguf_file_by_model = {
        name: ensure_gguf_file(repository) for name, repository in REPOSITORY_BY_MODEL.items()
    }
    with ExitStack() as stack:
        tables = [
            _MODEL_CONFIG_TEMPLATE.format(
                name=name,
                url=stack.enter_context(serve_gguf_file(gguf_file, thread_count)),
                slot_count=PARALLEL_SLOT_COUNT,
            )
            for name, gguf_file in gguf_file_by_model.items()
        ]
        yield "".join([_CONFIG_HEADER, *tables, _JUDGE_CONFIG])


@contextmanager
def serve_gguf_file(gguf_file: Path, thread_count: int) -> Iterator[str]:
    """Serve `gguf_file` from a child process with `thread_count` threads, and yield its URL."""
    with (
        TemporaryFile() as log_file,
        subprocess.Popen(
            [sys.executable, "-P", "-m", model_server.__name__, gguf_file, str(thread_count)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log_file,
            # Only the parent receives Ctrl-C, so that it can finish its open streams first.
            start_new_session=True,
        ) as process,
    ):
        try:
            assert process.stdout
            url = next((line for line in process.stdout if line.startswith(b"http")), None)
            if url is None:
                log_file.seek(0)
                raise UnavailableError(
                    "llama.cpp could not serve {path} (exit status {status}).\n{log_tail}\n"
                    "If the file is corrupt, delete it and run the demo again.",
                    code="demo_server_failed",
                    path=gguf_file,
                    status=process.wait(),
                    log_tail=log_file.read()[-1000:].decode(errors="replace").strip(),
                )
            yield url.decode().strip()
        finally:
            process.kill()


def _count_idle_cores() -> int:
    """Return the number of idle cores that this process may use.

    llama.cpp's threads synchronize, so one thread too many makes it several times slower.
    """
    core_count = float(os.cpu_count() or 1)
    if sys.platform != "win32":
        core_count -= os.getloadavg()[0]
    if sys.platform == "linux":
        core_count = min(core_count, len(os.sched_getaffinity(0)))
        with suppress(OSError, ValueError):
            quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
            core_count = min(core_count, int(quota) / int(period))
    return int(core_count)
