"""The demo's real models, and the processes that serve them."""

import signal
import socket
import subprocess
import sys
import time
import tomllib
from urllib.parse import urlsplit

import pytest

from leitai.core.errors import ConfigError, UnavailableError
from leitai.core.records import Message, Model
from leitai.demo import serve_local_models
from leitai.demo.local import REPOSITORY_BY_MODEL, serve_gguf_file
from leitai.providers import Providers


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ConfigError, match=r"pip install '\.\[demo\]'"), serve_local_models():
        pass


def test_a_corrupt_file_raises_an_error_that_advises_deleting_it(tmp_path):
    pytest.importorskip("xllamacpp")
    gguf_file = tmp_path / "damaged.gguf"
    gguf_file.write_bytes(b"GGUF")
    with (
        pytest.raises(UnavailableError, match=r"(?s)damaged.gguf.*delete it"),
        serve_gguf_file(gguf_file, 1),
    ):
        pass


@pytest.mark.slow
@pytest.mark.parametrize("name", REPOSITORY_BY_MODEL)
async def test_a_converted_model_answers_a_two_turn_chat(real_models, name):
    model = Model(name, name, name, sampling={"temperature": 0, "max_tokens": 30})
    messages = [Message("user", "What is the capital of France?")]
    async with Providers(real_models.parsed_toml["providers"]) as providers:
        first_reply = await providers.complete(model, messages)
        messages += [Message("assistant", first_reply.text), Message("user", "And of Japan?")]
        second_reply = await providers.complete(model, messages)
    assert "Paris" in first_reply.text
    assert "Tokyo" in second_reply.text


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


PARENT_SCRIPT = """
import time
from leitai.demo import serve_local_models
with serve_local_models() as config:
    print(config, "# ready", sep="", flush=True)
    time.sleep(60)
"""


@pytest.mark.slow
@pytest.mark.parametrize("exit_signal", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_model_servers_exit_with_their_parent(exit_signal):
    pytest.importorskip("xllamacpp")
    with subprocess.Popen(
        [sys.executable, "-c", PARENT_SCRIPT], stdout=subprocess.PIPE, text=True
    ) as parent_process:
        config = ""
        for line in parent_process.stdout:
            config += line
            if line == "# ready\n":
                break
        urls = [table["base_url"] for table in tomllib.loads(config)["providers"].values()]
        assert list(map(is_listening, urls)) == [True, True]
        parent_process.send_signal(exit_signal)
    deadline = time.monotonic() + 10
    while any(map(is_listening, urls)):
        assert time.monotonic() < deadline
        time.sleep(0.05)
