"""Detects the models whose replies start with thinking text that has no opening tag.

Such a reply looks like an answer until its closing tag arrives, so a model's mode has to be known
before its reply can be streamed. The mode is `Model.starts_thinking`, and None means unknown.
"""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from leitai.core.records import Model, Reply
from leitai.providers.thinking import THINK_CLOSE_TAG
from leitai.runtime.catalog import StoredModelVersion
from leitai.store.catalog import load_starts_thinking_flags, update_version_row


def load_thinking_modes(
    connection: Connection, versions: Sequence[StoredModelVersion]
) -> list[Model]:
    """Return the models of `versions`, with the detected `starts_thinking` applied.

    It is true if either the configuration or an earlier reply says so.
    """
    detected_mode_by_version_id = load_starts_thinking_flags(
        connection, [version.version_id for version in versions]
    )
    return [
        version.model
        if (detected_mode := detected_mode_by_version_id[version.version_id]) is None
        else replace(version.model, starts_thinking=version.model.starts_thinking or detected_mode)
        for version in versions
    ]


def has_thinking_mode_changed(model: Model, reply: Reply) -> bool:
    """Return whether `reply` is evidence that the mode of `model` is wrong or unknown.

    A truncated reply, or one with the closing tag in its text, may have been thinking, so it is no
    evidence that the model starts with its answer.
    """
    is_ambiguous = THINK_CLOSE_TAG in reply.text or (
        reply.finish_reason == "length" and not reply.thinking
    )
    return reply.starts_thinking != model.starts_thinking and (
        reply.starts_thinking or not is_ambiguous
    )


def save_thinking_mode(connection: Connection, version_id: int, reply: Reply) -> None:
    """Store the mode that `reply` shows for the model version `version_id`.

    If the stored mode is true, one reply without thinking only resets it to unknown.
    """
    stored_mode = load_starts_thinking_flags(connection, [version_id])[version_id]
    detected_mode = reply.starts_thinking or (None if stored_mode else False)
    update_version_row(connection, version_id, starts_thinking=detected_mode)
