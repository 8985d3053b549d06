"""Runs live battles in one process: starts them, and generates the turns that it has leased."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Final

from leitai.auth.principals import ArenaMember
from leitai.battles.conversations import (
    TURN_LEASE_SECONDS,
    append_turn,
    complete_turn,
    create_battle,
    get_owned_battle,
    lease_turn,
    regenerate_turn,
    request_turn_stop,
    validate_prompt_text,
)
from leitai.battles.matchmaking import Matchmaker
from leitai.battles.thinking_detection import (
    has_thinking_mode_changed,
    load_thinking_modes,
    save_thinking_mode,
)
from leitai.battles.turn_stream import SideStream, TurnStream
from leitai.config.file import Config
from leitai.core.errors import ConflictError, UnavailableError
from leitai.core.records import Model, Prompt
from leitai.datasets.tagging import tag_prompt
from leitai.providers import Providers
from leitai.runtime.datastore import Datastore
from leitai.store.battles import BattleSide
from leitai.store.conversations import Conversation, renew_conversation_leases

logger = logging.getLogger(__name__)

_TURN_POLL_SECONDS: Final = 0.25


class LiveBattleService:
    """Streams live battles. The process that first gets a turn's stream request generates it."""

    def __init__(
        self, datastore: Datastore, config: Config, providers: Providers, matchmaker: Matchmaker
    ) -> None:
        self._datastore = datastore
        self._config = config
        self._providers = providers
        self._matchmaker = matchmaker
        self._turn_by_battle_id: dict[str, TurnStream] = {}
        self._tasks: set[asyncio.Task[object]] = set()

    async def start_battle(self, member: ArenaMember, text: str) -> str:
        """Create a battle between two sampled models on the prompt `text`, and return its id."""
        if not member.arena.settings.live:
            raise ConflictError(
                "Arena {arena!r} has no live battles (`live = false`).",
                code="live_battles_disabled",
                arena=member.arena.name,
            )
        validate_prompt_text(text)
        prompt = await asyncio.to_thread(tag_prompt, Prompt((text,)), member.arena.settings)
        versions = await self._matchmaker.pick_pair(self._datastore.catalog, member.arena)
        return await self._datastore.write(create_battle, self._config, member, prompt, versions)

    async def add_turn(self, member: ArenaMember, battle_id: str, text: str) -> None:
        """Add a turn with the prompt `text` to `member`'s battle `battle_id`."""
        await self._datastore.write(append_turn, self._config, member, battle_id, text)

    async def regenerate_last_turn(self, member: ArenaMember, battle_id: str) -> str:
        """Reset the last turn so that it is generated again, and return the id of the battle.

        A battle whose first turn failed before any success is replaced by one with a new pair.
        """
        conversation = await self._datastore.database.read(get_owned_battle, member, battle_id)
        turns = conversation.battle.prompt.turns
        if conversation.status == "failed" and len(turns) == 1 and not conversation.regenerated:
            return await self.start_battle(member, turns[0])
        await self._datastore.write(regenerate_turn, self._config, member, battle_id)
        return battle_id

    async def stop_turn(self, member: ArenaMember, battle_id: str) -> None:
        """Stop generating both answers, and return once the text that was shown is stored."""
        while True:
            await self._datastore.write(request_turn_stop, member, battle_id)
            if turn := self._turn_by_battle_id.get(battle_id):
                turn.stop_generation()
                await turn.wait_until_ended()
            conversation = await self._datastore.database.read(get_owned_battle, member, battle_id)
            if conversation.status != "answering":
                return
            await asyncio.sleep(_TURN_POLL_SECONDS)

    async def open_turn_stream(
        self, member: ArenaMember, battle_id: str
    ) -> AsyncGenerator[tuple[str, str]]:
        """Start the last turn if no process has, and return a generator of its text on both sides.

        The generator raises `UnavailableError` if the turn fails.
        """
        return self._stream_chunks(member, await self._lease_and_start_turn(member, battle_id))

    async def renew_turn_leases(self) -> None:
        """Renew the leases of running turns, and apply stops requested through other processes."""
        if not self._turn_by_battle_id:
            return
        leased_until = self._datastore.clock() + TURN_LEASE_SECONDS
        stopped_battle_ids = await self._datastore.database.write(
            renew_conversation_leases, list(self._turn_by_battle_id), leased_until
        )
        for battle_id in stopped_battle_ids:
            if turn := self._turn_by_battle_id.get(battle_id):
                turn.stop_generation()

    async def send_keepalives(self) -> None:
        """Send a chunk on every stream.

        Proxies close idle connections, and a model may think for minutes.
        """
        for turn in self._turn_by_battle_id.values():
            turn.notify_subscribers()

    async def drain_turns(self, timeout_seconds: float) -> None:
        """Wait up to `timeout_seconds` for the running turns, and cancel those that remain.

        A cancelled turn is generated again once its lease has expired.
        """
        if self._tasks:
            _, pending_tasks = await asyncio.wait(self._tasks, timeout=timeout_seconds)
            for task in pending_tasks:
                task.cancel()
            await asyncio.gather(*pending_tasks, return_exceptions=True)

    async def _stream_chunks(
        self, member: ArenaMember, conversation: Conversation
    ) -> AsyncGenerator[tuple[str, str]]:
        """Yield the last turn's text, from its stream in this process or else from the store."""
        battle_id = conversation.battle.id
        while conversation.status == "answering":
            if turn := self._turn_by_battle_id.get(battle_id):
                async for chunk in turn.stream_chunks():
                    yield chunk
                if not turn.succeeded:
                    raise _build_turn_failed_error()
                return
            # Another process holds the lease. Poll until it stores a result or the lease expires.
            yield "", ""
            await asyncio.sleep(_TURN_POLL_SECONDS)
            conversation = await self._lease_and_start_turn(member, battle_id)
        if conversation.status == "failed":
            raise _build_turn_failed_error()
        text_a, text_b = (side.answer.replies[-1].text for side in conversation.battle.sides)
        yield text_a, text_b

    async def _lease_and_start_turn(self, member: ArenaMember, battle_id: str) -> Conversation:
        """Try to lease the last turn, start it on success, and return the battle.

        This is shielded from cancellation, so that a client that disconnects cannot leave a turn
        leased but not started.
        """

        async def lease_and_start() -> Conversation:
            conversation, is_lease_acquired = await self._datastore.write(
                lease_turn, self._config, member, battle_id
            )
            if is_lease_acquired:
                await self._start_turn(
                    conversation, equal_length=member.arena.settings.equal_length
                )
            return conversation

        task = asyncio.create_task(lease_and_start())
        self._track_task(task)
        return await asyncio.shield(task)

    async def _start_turn(self, conversation: Conversation, *, equal_length: bool) -> None:
        """Register the stream of a turn that this process has leased, and run it in a task."""
        datastore, sides = self._datastore, conversation.battle.sides
        if any(side.version_id not in datastore.catalog.version_by_id for side in sides):
            await asyncio.to_thread(datastore.refresh_catalog)
        versions = [datastore.catalog.version_by_id[side.version_id] for side in sides]
        models = await datastore.database.read(load_thinking_modes, versions)
        stream_a, stream_b = (
            self._create_side_stream(conversation.battle.prompt, side, model)
            for side, model in zip(sides, models, strict=True)
        )
        turn = TurnStream(stream_a, stream_b, equal_length=equal_length)
        self._turn_by_battle_id[conversation.battle.id] = turn
        self._track_task(asyncio.create_task(self._run_turn(conversation, turn)))

    def _track_task(self, task: asyncio.Task[object]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _create_side_stream(self, prompt: Prompt, side: BattleSide, model: Model) -> SideStream:
        messages = prompt.messages([reply.text for reply in side.answer.replies])
        return SideStream(model, messages, partial(self._providers.stream, model, messages))

    async def _run_turn(self, conversation: Conversation, turn: TurnStream) -> None:
        """Generate both replies of `turn`, store the outcome, and then end its stream."""
        datastore, battle = self._datastore, conversation.battle
        succeeded = False
        try:
            replies = await turn.generate_replies()
            for side, stream in zip(battle.sides, turn.side_streams, strict=True):
                if stream.has_model_failed:
                    logger.warning(
                        "A model failed, and is temporarily excluded from matchmaking: %s",
                        stream.error,
                    )
                    self._matchmaker.record_model_failure(side.version_id)
            token_count = sum(stream.token_count for stream in turn.side_streams)
            seconds_since_first_output = monotonic() - (turn.first_output_at or monotonic())
            first_shown_at = datastore.clock() - seconds_since_first_output
            # If the database is down, the lease expires and the turn is generated again.
            with suppress(UnavailableError):
                for side, stream in zip(battle.sides, turn.side_streams, strict=True):
                    if stream.reply and has_thinking_mode_changed(stream.model, stream.reply):
                        await datastore.database.write(
                            save_thinking_mode, side.version_id, stream.reply
                        )
                succeeded = await datastore.write(
                    complete_turn, conversation, replies, token_count, first_shown_at
                )
        finally:
            if self._turn_by_battle_id.get(battle.id) is turn:
                del self._turn_by_battle_id[battle.id]
            turn.mark_ended(succeeded=succeeded)


def _build_turn_failed_error() -> UnavailableError:
    """Return the error for any failed turn. It omits the cause, which could identify a model."""
    return UnavailableError(
        "The turn did not produce two answers. Regenerate, or try a shorter prompt.",
        code="turn_failed",
    )
