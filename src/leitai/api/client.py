"""`leitai.Client`: a client for the HTTP API that needs only the standard library."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse
from typing import Any, Final, Literal, TypedDict, Unpack, cast
from urllib.error import HTTPError
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import HTTPCookieProcessor, HTTPRedirectHandler, Request, build_opener

from leitai.api.client_types import (
    Board,
    Estimate,
    ModelFailures,
    Receipt,
    Reveal,
    Run,
    RunOptions,
    Task,
)
from leitai.api.rank_parameters import QUERY_PARAMETERS
from leitai.core import errors
from leitai.core.sse import ServerSentEvent, SSEDecoder, StreamErrorFieldError, StreamTooLargeError
from leitai.core.votes import Winner

_ERROR_CLASS_BY_STATUS: Final[dict[int, type[errors.LeitaiError]]] = {
    401: errors.UnauthenticatedError,
    403: errors.ForbiddenError,
    404: errors.NotFoundError,
    409: errors.ConflictError,
    413: errors.TooLargeError,
}
_INITIAL_POLL_INTERVAL_SECONDS: Final = 0.05
_MAX_POLL_INTERVAL_SECONDS: Final = 1.0

Prompts = Iterable[str | Mapping[str, Any]]
"""Prompt texts, or the rows of a prompt file."""


class AnswerDelta(TypedDict):
    """The next text of one side's answer."""

    side: Literal["a", "b"]
    text: str


class Client:
    """A client for one `arena` of the server at `url`.

    Every error response is raised as a `leitai.LeitaiError` with the server's `code` and `params`.
    """

    def __init__(
        self, url: str, token: str | None = None, *, arena: str = "main", timeout: float = 120
    ) -> None:
        if urlsplit(url).scheme not in ("http", "https"):
            raise errors.InputError(
                "{url!r} is not a URL like http://localhost:8000.",
                code="invalid_server_url",
                url=url,
            )
        self._base_url = f"{url.rstrip('/').removesuffix('/api/v1')}/api/v1"
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token.strip()}"
        self._arena_name = arena
        self._timeout_seconds = timeout
        self._opener = build_opener(HTTPCookieProcessor(), _NoRedirectHandler())

    def start_battle(self, prompt: str) -> str:
        """Start a battle on `prompt`, and return its id. Reading its stream calls the models."""
        return str(self.request("POST", "/battles", {"prompt": prompt})["id"])

    def stream(self, battle_id: str) -> Iterator[AnswerDelta]:
        """Yield the text of both answers as it arrives."""
        event_name = ""
        with self._send_request("GET", f"/battles/{quote(battle_id, safe='')}/stream") as response:
            for event_name, data in _iter_events(response):
                if event_name == "delta":
                    yield json.loads(data)
                elif event_name == "error":
                    raise _parse_problem(errors.ModelError, json.loads(data))
        if event_name != "done":
            raise errors.UnavailableError(
                "The stream ended before the answers were complete. Read it again.",
                code="battle_stream_interrupted",
            )

    def answers(self, battle_id: str) -> tuple[str, str]:
        """Return the complete answers of side A and side B."""
        deltas = list(self.stream(battle_id))
        a, b = ("".join(d["text"] for d in deltas if d["side"] == side) for side in "ab")
        return a, b

    def vote(self, battle_id: str, winner: Winner) -> Reveal:
        """Vote for `winner`, and return the models' names."""
        path = f"/battles/{quote(battle_id, safe='')}/vote"
        return cast(Reveal, self.request("POST", path, {"winner": winner}))

    def leaderboard(self, **options: str | float | Sequence[str] | Mapping[str, float]) -> Board:
        """Return the leaderboard. `options` are those of `leitai.rank`, such as `method="elo"`."""
        for parameter in QUERY_PARAMETERS:
            number_by_name = options.get(parameter.field_name)
            if parameter.is_mapping and isinstance(number_by_name, Mapping):
                del options[parameter.field_name]
                options[parameter.name] = [f"{k}={number}" for k, number in number_by_name.items()]
        # The server would ignore an unknown query parameter.
        valid_names = sorted(parameter.name for parameter in QUERY_PARAMETERS)
        for name, value in options.items():
            if value and name not in (*valid_names, "arena"):
                raise errors.InputError(
                    "A server's leaderboard does not accept {name}={value}. Use: {valid_names}.",
                    code="unknown_leaderboard_option",
                    name=name,
                    value=repr(value),
                    valid_names=valid_names,
                )
        return cast(Board, self.request("GET", "/leaderboard", **options))

    def add_votes(self, votes: Mapping[str, Any] | Iterable[Mapping[str, Any]]) -> Receipt:
        """Store one vote or several atomically. A vote whose `id` is already stored is skipped."""
        rows = [dict(votes)] if isinstance(votes, Mapping) else [dict(vote) for vote in votes]
        return cast(Receipt, self.request("POST", "/votes", rows))

    def evaluate(
        self, model_a_id: str, model_b_id: str, prompt: str, evaluation_method: str, **fields: Any
    ) -> str:
        """Queue one battle, and return its task id. `fields` are further prompt fields."""
        body = {"model_a_id": model_a_id, "model_b_id": model_b_id, "prompt": prompt, **fields}
        body["evaluation_method"] = evaluation_method
        return str(self.request("POST", "/evaluate", body)["task_id"])

    def task(self, task_id: str) -> Task:
        """Return the current state of an evaluation."""
        return cast(Task, self.request("GET", f"/tasks/{quote(task_id, safe='')}"))

    def wait_for_task(self, task_id: str, timeout: float | None = None) -> Task:
        """Return the task once it is done, has failed or awaits review.

        Raise `TimeoutError` after `timeout` seconds.
        """
        return _poll_until_finished(lambda: self.task(task_id), timeout)

    def start_run(
        self, prompts: Prompts | None = None, *, judge: str, **options: Unpack[RunOptions]
    ) -> Run:
        """Start a run on `prompts`, on a stored `prompt_set`, or on the imported answers."""
        return cast(Run, self.request("POST", "/runs", _build_run_body(prompts, judge, options)))

    def estimate_run(
        self, prompts: Prompts | None = None, *, judge: str, **options: Unpack[RunOptions]
    ) -> Estimate:
        """Estimate the calls, tokens and cost of `start_run` with the same arguments."""
        body = _build_run_body(prompts, judge, options)
        return cast(Estimate, self.request("POST", "/runs/estimate", body))

    def run(self, run_id: str) -> Run:
        """Return the current state of a run."""
        return cast(Run, self.request("GET", f"/runs/{quote(run_id, safe='')}"))

    def runs(self, limit: int = 50) -> list[Run]:
        """Return up to `limit` runs, newest first."""
        return cast(list[Run], self.request("GET", "/runs", limit=limit))

    def wait_for_run(self, run_id: str, timeout: float | None = None) -> Run:
        """Return the run once it has ended. Raise `TimeoutError` after `timeout` seconds."""
        return _poll_until_finished(lambda: self.run(run_id), timeout)

    def cancel_run(self, run_id: str) -> Run:
        """Cancel a run. Its finished answers and verdicts stay stored."""
        return cast(Run, self.request("POST", f"/runs/{quote(run_id, safe='')}/cancel"))

    def failures(self, model: str | None = None, judge: str | None = None) -> list[ModelFailures]:
        """Return the failures on the `tricky` prompts, of every model or only of `model`."""
        return cast(list[ModelFailures], self.request("GET", "/failures", model=model, judge=judge))

    def request(self, method: str, path: str, body: object = None, /, **query: object) -> Any:
        """Send any request to `path` under `/api/v1`, and return its decoded JSON response."""
        with self._send_request(method, path, body, query) as response:
            content = response.read()
        try:
            return json.loads(content) if content else None
        except ValueError:
            raise errors.InputError(
                "{url} did not return JSON. Check that it is a Leitai server.",
                code="server_response_not_json",
                url=self._base_url,
            ) from None

    @contextmanager
    def _send_request(
        self, method: str, path: str, body: object = None, query: Mapping[str, object] | None = None
    ) -> Iterator[HTTPResponse]:
        parameters = {name: value for name, value in (query or {}).items() if value is not None}
        query_string = urlencode({"arena": self._arena_name, **parameters}, doseq=True)
        data = None if body is None else json.dumps(body, default=str).encode()
        url = f"{self._base_url}{path}?{query_string}"
        request = Request(url, data, self._headers, method=method)
        try:
            with self._opener.open(request, timeout=self._timeout_seconds) as response:
                yield response
        except HTTPError as error_response:
            with error_response:
                raise _parse_error_response(error_response) from None
        except (OSError, HTTPException) as error:
            raise errors.UnavailableError(
                "{url} cannot be reached: {cause}",
                code="server_unreachable",
                url=self._base_url,
                cause=error,
            ) from error


class _NoRedirectHandler(HTTPRedirectHandler):
    """Refuses redirects, which would send the token to another URL."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _iter_events(lines: Iterable[bytes]) -> Iterator[ServerSentEvent]:
    decoder = SSEDecoder()
    try:
        for line in lines:
            yield from decoder.feed_bytes(line)
    except StreamErrorFieldError, StreamTooLargeError:
        raise errors.UnavailableError(
            "The stream is too large or malformed. Check that the URL is a Leitai server.",
            code="battle_stream_invalid",
        ) from None


def _parse_error_response(response: HTTPError) -> errors.LeitaiError:
    try:
        problem = json.load(response)
    except ValueError:
        problem = None
    if not isinstance(problem, dict) or "detail" not in problem:
        problem = {"detail": f"HTTP {response.code} {response.reason}. Check the server's URL."}
    if response.code == 429:
        header = response.headers.get("Retry-After", "")
        retry_after = float(header) if header.isdigit() else 1
        return _parse_problem(lambda detail: errors.RateLimitedError(detail, retry_after), problem)
    default_class = errors.UnavailableError if response.code >= 500 else errors.InputError
    return _parse_problem(_ERROR_CLASS_BY_STATUS.get(response.code, default_class), problem)


def _parse_problem(
    create_error: Callable[[str], errors.LeitaiError], problem: Mapping[str, Any]
) -> errors.LeitaiError:
    """Return the error that `create_error` makes of the `detail`, with the problem's code."""
    error = create_error(str(problem["detail"]))
    error.code = problem.get("code", error.code)
    error.params = problem.get("params", {})
    return error


def _build_run_body(prompts: Prompts | None, judge: str, options: RunOptions) -> dict[str, Any]:
    if isinstance(prompts, str):
        raise errors.InputError(
            "prompts is a string. Pass a list of prompts, or name a stored set with prompt_set=.",
            code="prompts_not_a_list",
        )
    body: dict[str, Any] = {"judge": judge, **options}
    if prompts is not None:
        body["prompts"] = [{"prompt": p} if isinstance(p, str) else dict(p) for p in prompts]
    return body


def _poll_until_finished[T: (Run, Task)](fetch_state: Callable[[], T], timeout: float | None) -> T:
    start_time, interval = time.monotonic(), _INITIAL_POLL_INTERVAL_SECONDS
    while (state := fetch_state())["status"] in ("queued", "running"):
        if timeout is not None and time.monotonic() - start_time > timeout:
            raise TimeoutError(f"{state['id']} is still {state['status']} after {timeout:g} s.")
        time.sleep(interval)
        interval = min(interval * 1.5, _MAX_POLL_INTERVAL_SECONDS)
    return state
