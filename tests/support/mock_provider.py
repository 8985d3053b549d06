"""A mock OpenAI-compatible server on a real loopback socket, for tests and benchmarks.

    with MockProviderServer() as server:
        server.set_responses("acme/large", MockResponse("Paris.", delay=0.2))
        ...  # use server.url as a provider's base_url

`python -m tests.support.mock_provider --help` runs one as a separate process.
"""

import argparse
import asyncio
import inspect
import json
import socket
import threading
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web

SYSTEM_FINGERPRINT = "fp_mock"


@dataclass(frozen=True)
class MockResponse:
    """One response. Times are in seconds."""

    text: str | None = None
    """The answer, or the error message if `status` is not 200. None echoes the request."""
    thinking: str = ""
    delay: float = 0
    chunk_delay: float = 0
    chunk_size: int = 8
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    drop_after: int | None = None
    """Close the connection after this many chunks of text."""
    resume_event: threading.Event | None = None
    """After the first chunk of text, wait until this event is set."""
    finish_reason: str = "stop"
    prompt_tokens: int | None = None
    raw: Sequence[str | bytes] | None = None
    """The whole body, one item per write. It replaces the generated chunks or error document."""


def build_echo_reply(body):
    """Return an answer that depends on the model and the last message, without the model's name."""
    model_hash = zlib.crc32(body["model"].encode()) % 10_000
    return f"Answer {model_hash} to: {body['messages'][-1]['content'][:200]}"


def format_sse_event(payload):
    return f"data: {json.dumps(payload)}\n\n"


class MockProviderServer:
    """Serves from a thread. `record=False` stores no requests, which bounds a long run's memory."""

    def __init__(self, default_response=build_echo_reply, *, port=0, record=True):
        self.requests = []
        self.request_headers = []
        self.connections = set()
        self.active_request_count = 0
        self.peak_request_count = 0
        self._default_response = default_response
        self._should_record = record
        self._responses_by_model = {}
        self._socket = socket.create_server(("127.0.0.1", port))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/v1"

    def set_responses(self, model_id, *responses):
        """Answer requests for `model_id` with `responses` in order, and then repeat the last.

        A response is a string, a `MockResponse`, or a function from the request's body to either.
        A function runs on the server's event loop, so one that waits must be `async`.
        """
        self._responses_by_model[model_id] = list(responses)

    def __enter__(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._handle_chat_completion)
        app.router.add_get("/v1/models", self._handle_list_models)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start_site(), self._loop).result()
        return self

    def __exit__(self, *exception_info):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start_site(self):
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket, backlog=2048).start()

    async def _handle_list_models(self, request):
        return web.json_response(
            {"object": "list", "data": [{"id": name} for name in self._responses_by_model]}
        )

    async def _handle_chat_completion(self, request):
        body = await request.json()
        if self._should_record:
            self.requests.append(body)
            self.request_headers.append(request.headers)
            self.connections.add(request.transport.get_extra_info("peername"))
        self.active_request_count += 1
        self.peak_request_count = max(self.peak_request_count, self.active_request_count)
        try:
            return await _send_response(request, body, await self._resolve_next_response(body))
        finally:
            self.active_request_count -= 1

    async def _resolve_next_response(self, body):
        responses = self._responses_by_model.get(body["model"], [self._default_response])
        mock_response = responses.pop(0) if len(responses) > 1 else responses[0]
        if callable(mock_response):
            mock_response = mock_response(body)
        if inspect.isawaitable(mock_response):
            mock_response = await mock_response
        return MockResponse(mock_response) if isinstance(mock_response, str) else mock_response


async def _send_response(request, body, mock_response):
    if mock_response.delay:
        await asyncio.sleep(mock_response.delay)
    if mock_response.status != 200 and mock_response.raw is None:
        error = {
            "error": {"message": mock_response.text or f"{body['model']} is configured to fail"}
        }
        return web.json_response(error, status=mock_response.status, headers=mock_response.headers)
    headers = {"Content-Type": "text/event-stream", **mock_response.headers}
    writes = (
        _build_stream_chunks(body, mock_response)
        if mock_response.raw is None
        else mock_response.raw
    )
    if not (
        mock_response.chunk_delay
        or mock_response.resume_event
        or mock_response.raw
        or mock_response.drop_after is not None
    ):
        writes = ["".join(writes)]
    stream = web.StreamResponse(status=mock_response.status, headers=headers)
    with suppress(ConnectionError):
        await stream.prepare(request)
        for index, data in enumerate(writes):
            # The first write has only the role, so the first text follows `delay` directly.
            if index > 1 and mock_response.chunk_delay:
                await asyncio.sleep(mock_response.chunk_delay)
            resume_event = mock_response.resume_event
            while index == 2 and resume_event and not resume_event.is_set():  # noqa: ASYNC110
                await asyncio.sleep(0.005)
            await stream.write(data.encode() if isinstance(data, str) else data)
        if mock_response.drop_after is not None and request.transport:
            request.transport.close()
    return stream


def _build_stream_chunks(body, mock_response):
    """Return the writes of a stream: the role, each chunk of thinking and text, and the ending."""
    common_fields = {"object": "chat.completion.chunk", "model": body["model"]}
    common_fields |= {"id": "chatcmpl-1", "system_fingerprint": SYSTEM_FINGERPRINT}
    prefix = f'data: {json.dumps(common_fields)[:-1]}, "choices": [{{"index": 0, "delta": '
    suffix = ', "finish_reason": null}]}\n\n'
    text = build_echo_reply(body) if mock_response.text is None else mock_response.text
    size = mock_response.chunk_size
    chunks = [
        f'{prefix}{{"{key}": {json.dumps(content[offset : offset + size])}}}{suffix}'
        for key, content in (("reasoning_content", mock_response.thinking), ("content", text))
        for offset in range(0, len(content), size)
    ]
    writes = [
        f'{prefix}{{"role": "assistant", "content": null}}{suffix}',
        *chunks[: mock_response.drop_after],
    ]
    if mock_response.drop_after is not None:
        return writes
    prompt_tokens = (
        mock_response.prompt_tokens
        or sum(len(message["content"].encode()) for message in body["messages"]) // 3 + 1
    )
    ending = f'{prefix}{{}}, "finish_reason": "{mock_response.finish_reason}"}}]}}\n\n'
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": len(chunks)}
    return [
        *writes,
        ending
        + format_sse_event(common_fields | {"choices": [], "usage": usage})
        + "data: [DONE]\n\n",
    ]


def main():
    parser = argparse.ArgumentParser(description="Serve every model, and print the base_url.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--text", help="the answer; by default, an echo")
    parser.add_argument("--delay", type=float, default=0)
    parser.add_argument("--chunk-delay", type=float, default=0)
    parser.add_argument("--chunk-size", type=int, default=8)
    options = vars(parser.parse_args())
    port = options.pop("port")
    with MockProviderServer(MockResponse(**options), port=port, record=False) as server:
        print(server.url, flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()


if __name__ == "__main__":
    main()
