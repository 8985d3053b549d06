"""Builds the vote log columns and the answer scores of any battle that is in the store."""

from collections.abc import Sequence
from typing import Any, Final

import polars as pl
from sqlalchemy import Connection

from leitai.auth.principals import ArenaMember
from leitai.core.records import Answer
from leitai.core.votes import ExclusionReason
from leitai.rating.style import count_style_features
from leitai.runtime.catalog import StoredModelVersion
from leitai.store.battles import Battle
from leitai.store.voters import increment_vote_count

NEW_VOTER_VOTE_COUNT: Final = 10
NEW_VOTER_WEIGHT: Final = 0.5


def build_vote_rows(battles: Sequence[Battle], now: float) -> list[dict[str, Any]]:
    """Return the vote columns that describe each of `battles`, with `now` as the vote's time.

    Style features are counted in one batch, so many battles cost little more than one.
    """
    texts = [side.answer.text for battle in battles for side in battle.sides]
    style_counts = count_style_features(pl.Series(texts, dtype=pl.String)).iter_rows(named=True)
    rows = []
    for battle in battles:
        row = {
            "battle_id": battle.id,
            "prompt_id": battle.prompt.key,
            "category": battle.prompt.category,
            "language": battle.prompt.language,
            "time": int(now * 1e6),
        }
        for side_name, side in zip("ab", battle.sides, strict=True):
            row[f"version_{side_name}"] = side.version_id
            row |= {f"{name}_{side_name}": count for name, count in next(style_counts).items()}
        rows.append(row)
    return rows


def count_vote_and_build_voter_columns(
    connection: Connection, member: ArenaMember
) -> dict[str, Any]:
    """Increment `member`'s vote count, and return the vote columns that describe them."""
    settings = member.arena.settings
    is_new_voter = increment_vote_count(connection, member.voter) <= NEW_VOTER_VOTE_COUNT
    weight_by_role = {
        "voter": NEW_VOTER_WEIGHT if is_new_voter else 1.0,
        "expert": settings.expert_weight,
    }
    lacks_expert_role = settings.experts_only and member.role == "voter"
    return {
        "voter": member.voter,
        "role": member.role,
        "weight": weight_by_role.get(member.role, 1.0),
        "excluded": ExclusionReason.NOT_AN_EXPERT if lacks_expert_role else None,
    }


def compute_answer_scores(answer: Answer, version: StoredModelVersion) -> dict[str, float]:
    """Return the total length (characters), latency (seconds) and cost of `answer`.

    A score is omitted if it is unknown for any reply.
    """
    settings = version.settings
    reply_values_by_score: dict[str, list[float | None]] = {
        "length": [float(len(reply.text)) for reply in answer.replies],
        "latency": [reply.latency for reply in answer.replies],
        "cost": [settings.compute_cost(reply) if settings else None for reply in answer.replies],
    }
    return {
        name: sum(filter(None, values))
        for name, values in reply_values_by_score.items()
        if None not in values
    }
