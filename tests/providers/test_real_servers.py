"""Contract tests against real servers: llama.cpp, Ollama and the demo's xllamacpp."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager

import httpx
import pytest

from leitai.core.errors import ModelError, PromptTooLongError
from leitai.core.records import Message, Model
from leitai.demo.local import REPOSITORY_BY_MODEL, serve_gguf_file
from leitai.providers import Providers

pytestmark = pytest.mark.slow

CONTEXT_TOKENS = 512
# Ollama does not use the chat template in the GGUF file.
CHATML_TEMPLATE = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
    "<|im_start|>assistant\n"
)


def require_program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH; conda-forge has it")


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def run_server(command, environment, is_ready):
    null_streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        command, env=environment, start_new_session=True, **null_streams
    ) as process:
        try:
            while not is_ready():
                assert process.poll() is None, f"{command[0]} did not start"
                time.sleep(0.1)
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def is_responding(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


@contextmanager
def serve_llama_cpp(gguf_file, home_directory):
    port = find_free_port()
    command = [require_program("llama-server"), "-m", gguf_file]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    command += ["-c", str(CONTEXT_TOKENS), "-t", "1", "-np", "1"]
    with run_server(
        command,
        {"HOME": str(home_directory)},
        lambda: is_responding(f"http://127.0.0.1:{port}/health"),
    ):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def serve_ollama(gguf_file, home_directory):
    server_url = f"http://127.0.0.1:{find_free_port()}"
    environment = {"HOME": str(home_directory), "OLLAMA_HOST": server_url, "OLLAMA_NO_CLOUD": "1"}
    (home_directory / "Modelfile").write_text(
        f'FROM {gguf_file}\nTEMPLATE """{CHATML_TEMPLATE}"""\n'
        f"PARAMETER num_thread 1\nPARAMETER num_ctx {CONTEXT_TOKENS}\n"
    )
    with run_server(
        [require_program("ollama"), "serve"], environment, lambda: is_responding(server_url)
    ):
        create_command = [require_program("ollama"), "create", "small"]
        subprocess.run(
            create_command, cwd=home_directory, env=environment, check=True, capture_output=True
        )
        yield server_url


def serve_xllamacpp(gguf_file, home_directory):
    return serve_gguf_file(gguf_file, thread_count=1)


@pytest.fixture(scope="module", params=[serve_llama_cpp, serve_ollama, serve_xllamacpp])
def server_url(request, tmp_path_factory):
    weights = pytest.importorskip("leitai.demo.weights")
    gguf_file = weights.ensure_gguf_file(REPOSITORY_BY_MODEL["smollm2-135m"])
    with request.param(gguf_file, tmp_path_factory.mktemp("server")) as server_url:
        yield server_url


@pytest.fixture
async def providers(server_url):
    tables = {
        "lab": {"base_url": f"{server_url}/v1"},
        "wrong_url": {"base_url": f"{server_url}/nowhere"},
    }
    async with Providers(tables) as providers:
        yield providers


def build_model(**sampling):
    return Model("small", "lab", "small", "Be brief.", {"temperature": 0, **sampling})


async def test_an_answer_streams_with_its_token_counts(providers):
    messages = [Message("user", "What is the capital of France?")]
    *chunks, reply = [
        item async for item in providers.stream(build_model(max_tokens=300), messages)
    ]
    assert "Paris" in reply.text
    assert len(chunks) > 1
    assert "".join(chunks) == reply.text
    assert reply.finish_reason == "stop"
    assert reply.prompt_tokens > 10
    assert reply.completion_tokens >= len(chunks)


@pytest.mark.parametrize("parameter", ["max_tokens", "max_completion_tokens"])
async def test_the_token_limit_applies_under_either_name(providers, parameter):
    reply = await providers.complete(
        build_model(**{parameter: 5}), [Message("user", "Tell a long story.")]
    )
    assert (reply.finish_reason, reply.completion_tokens) == ("length", 5)


@pytest.mark.parametrize("message_count", [1, 3])
async def test_an_oversized_chat_fails_even_if_the_server_truncates_it(providers, message_count):
    long_message = Message("user", "The quick brown fox jumps over the lazy dog. " * 600)
    messages = [long_message, Message("assistant", "Yes."), Message("user", "Go on.")]
    with pytest.raises(PromptTooLongError):
        await providers.complete(build_model(max_tokens=1), messages[:message_count])


async def test_a_404_error_names_base_url(providers):
    with pytest.raises(ModelError, match=r"HTTP 404.*base_url"):
        await providers.complete(Model("small", "wrong_url", "small"), [Message("user", "Hi")])
