"""Streams the two replies of one turn, throttled so that their speed identifies neither model.

Both sides always show the same number of characters. Once the shorter reply is fully shown, the
remainder of the longer one follows at a constant rate, slightly below the measured speed. A fast
model's buffered text then arrives without a burst, and a slow model stays far enough ahead of the
output that its pauses are not visible.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from time import monotonic
from typing import Final

from leitai.core.errors import PromptTooLongError
from leitai.core.records import Message, Model, Reply
from leitai.runtime.token_budget import count_used_tokens

# Chunks end on multiples of this. If they followed the slower model's tokens, they would end on
# word boundaries only on its side.
CHUNK_CHARACTERS: Final = 4
STREAM_TICK_SECONDS: Final = 0.06
REMAINDER_DELAY_SECONDS: Final = 0.15
_REMAINDER_SPEED_FACTOR: Final = 0.85
# Limits the effect of a single stall on the measured speed.
_MAX_COUNTED_PAUSE_SECONDS: Final = 0.5
# Applies when the shorter reply was too short to measure a speed.
_DEFAULT_CHARACTERS_PER_SECOND: Final = 10_000

type ReplyStreamFactory = Callable[[], AsyncGenerator[str | Reply]]


class StreamThrottle:
    """Tracks the number of characters that each side may show, and the speed at which it grows."""

    def __init__(self) -> None:
        self.visible_length = 0
        self._last_advanced_at: float | None = None
        self._measured_characters = 0
        self._measured_seconds = 0.0

    @property
    def has_measured_speed(self) -> bool:
        """Whether enough text was shown to measure a speed."""
        return self._measured_seconds > 0

    def advance_both_sides(self, available_length: int, now: float) -> bool:
        """Advance up to `available_length` on both sides, and return whether new text shows."""
        target_length = _round_down_to_chunk(available_length) or min(available_length, 1)
        if target_length <= self.visible_length:
            return False
        if self._last_advanced_at is not None:
            self._measured_characters += target_length - self.visible_length
            self._measured_seconds += min(now - self._last_advanced_at, _MAX_COUNTED_PAUSE_SECONDS)
        self.visible_length = target_length
        self._last_advanced_at = now
        return True

    def compute_remainder_step(self) -> tuple[int, float]:
        """Return the characters in each chunk of the remainder, and the seconds between chunks."""
        speed = (
            _REMAINDER_SPEED_FACTOR * self._measured_characters / self._measured_seconds
            if self.has_measured_speed
            else _DEFAULT_CHARACTERS_PER_SECOND
        )
        chunk_length = _round_down_to_chunk(int(speed * STREAM_TICK_SECONDS)) + CHUNK_CHARACTERS
        return chunk_length, chunk_length / speed


@dataclass
class SideStream:
    """The request and the received output of one side of a turn."""

    model: Model
    messages: Sequence[Message]
    open_stream: ReplyStreamFactory
    text: str = ""
    """The received text that may be shown."""
    buffered_text: str = ""
    """The received text that is withheld, because it may be thinking."""
    reply: Reply | None = None
    """The complete reply, once the provider's stream has ended."""
    error: Exception | None = None

    @property
    def has_model_failed(self) -> bool:
        """Whether the call failed for a reason other than the length of the voter's prompt."""
        return self.error is not None and not isinstance(self.error, PromptTooLongError)

    @property
    def token_count(self) -> int:
        """The tokens that this side has used so far."""
        return count_used_tokens(self.messages, self.buffered_text or self.text, self.reply)


class TurnStream:
    """Consumes the two side streams, and publishes their text to subscribers at the same rate.

    With `equal_length`, the output ends at the length of the shorter reply.
    """

    def __init__(self, stream_a: SideStream, stream_b: SideStream, *, equal_length: bool) -> None:
        self.side_streams = (stream_a, stream_b)
        self._equal_length = equal_length
        self._throttle = StreamThrottle()
        self._chunk_received = asyncio.Event()
        self._output_advanced = asyncio.Event()
        self._ended = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []
        self._is_stopped = False
        self.first_output_at: float | None = None
        self.succeeded = False

    async def generate_replies(self) -> tuple[Reply, Reply] | None:
        """Run both models, and return their replies as far as they were shown.

        Return None if a model failed, or if the turn was stopped before any text was shown.
        """
        output_task = asyncio.create_task(self._emit_both_sides())
        self._tasks = [
            output_task,
            *(
                asyncio.create_task(self._consume_side_stream(stream, output_task))
                for stream in self.side_streams
            ),
        ]
        try:
            if not self._is_stopped:
                await asyncio.wait([output_task])
        finally:
            self._cancel_tasks()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        if any(stream.error for stream in self.side_streams):
            return None
        if output_task.cancelled() and not self._throttle.visible_length:
            return None
        reply_a, reply_b = map(self._build_visible_reply, self.side_streams)
        return reply_a, reply_b

    def stop_generation(self) -> None:
        """Cancel both model calls and the output."""
        self._is_stopped = True
        self._cancel_tasks()

    def mark_ended(self, *, succeeded: bool) -> None:
        """End the subscribers' streams. Call this once the outcome is stored."""
        self.succeeded = succeeded
        self._ended.set()
        self._output_advanced.set()

    async def wait_until_ended(self) -> None:
        """Wait for `mark_ended`."""
        await self._ended.wait()

    async def stream_chunks(self) -> AsyncGenerator[tuple[str, str]]:
        """Yield the text of sides A and B from the start. An empty chunk is a keepalive."""
        stream_a, stream_b = self.side_streams
        sent_length = 0
        while sent_length < self._throttle.visible_length or not self._ended.is_set():
            if sent_length == self._throttle.visible_length:
                await self._output_advanced.wait()
            start, sent_length = sent_length, self._throttle.visible_length
            if start < sent_length or not self._ended.is_set():
                yield stream_a.text[start:sent_length], stream_b.text[start:sent_length]

    def notify_subscribers(self) -> None:
        """Make every `stream_chunks` generator yield a chunk, even an empty one."""
        event, self._output_advanced = self._output_advanced, asyncio.Event()
        event.set()

    def _cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _consume_side_stream(
        self, stream: SideStream, output_task: asyncio.Task[None]
    ) -> None:
        """Read the provider's output into `stream`, and cancel `output_task` if the call fails."""
        # For a model of unknown mode, only the complete reply shows whether it began with thinking.
        is_buffered = stream.model.starts_thinking is None
        try:
            async with aclosing(stream.open_stream()) as items:
                async for item in items:
                    if isinstance(item, Reply):
                        stream.reply = item
                        if is_buffered:
                            stream.text = item.text
                    elif is_buffered:
                        stream.buffered_text += item
                    else:
                        stream.text += item
                    self._chunk_received.set()
        except Exception as error:
            stream.error = error
            output_task.cancel()

    async def _emit_both_sides(self) -> None:
        """Publish both sides at equal length until the shorter reply ends, then the remainder."""
        while True:
            shorter_stream = min(
                self.side_streams, key=lambda stream: (len(stream.text), stream.reply is None)
            )
            if self._throttle.advance_both_sides(len(shorter_stream.text), monotonic()):
                self._publish_output()
                await asyncio.sleep(STREAM_TICK_SECONDS)
            elif shorter_stream.reply:
                break
            else:
                await self._wait_for_chunk()
        if self._equal_length:
            self._throttle.visible_length = len(shorter_stream.text)
            self._publish_output()
        else:
            stream_a, stream_b = self.side_streams
            await self._emit_remainder(stream_b if shorter_stream is stream_a else stream_a)

    async def _emit_remainder(self, stream: SideStream) -> None:
        """Publish the remaining text of `stream`, the longer side, at a constant rate."""
        throttle = self._throttle
        chunk_length, interval_seconds = throttle.compute_remainder_step()
        delay_seconds = REMAINDER_DELAY_SECONDS if throttle.has_measured_speed else 0
        while stream.reply is None or throttle.visible_length < len(stream.text):
            await asyncio.sleep(delay_seconds)
            while (
                stream.reply is None
                and _round_down_to_chunk(len(stream.text)) <= throttle.visible_length
            ):
                await self._wait_for_chunk()
            available_length = (
                len(stream.text) if stream.reply else _round_down_to_chunk(len(stream.text))
            )
            throttle.visible_length = min(
                _round_down_to_chunk(throttle.visible_length) + chunk_length, available_length
            )
            delay_seconds = interval_seconds
            self._publish_output()

    async def _wait_for_chunk(self) -> None:
        self._chunk_received.clear()
        await self._chunk_received.wait()

    def _publish_output(self) -> None:
        self.first_output_at = self.first_output_at or monotonic()
        self.notify_subscribers()

    def _build_visible_reply(self, stream: SideStream) -> Reply:
        """Return the reply of `stream`, truncated to the visible length.

        The complete reply is preferred to the streamed text, because it omits any leaked thinking.
        """
        reply = stream.reply or Reply(stream.text, finish_reason="cut")
        visible_length = self._throttle.visible_length
        if min(len(reply.text), len(stream.text)) <= visible_length:
            return reply
        return replace(reply, text=reply.text[:visible_length], finish_reason="cut")


def _round_down_to_chunk(length: int) -> int:
    """Round `length` down to a multiple of `CHUNK_CHARACTERS`."""
    return length - length % CHUNK_CHARACTERS
