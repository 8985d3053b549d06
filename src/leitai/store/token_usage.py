"""Queries on the daily token usage of live battles and the categorizer. Days are in UTC."""

from typing import Final

from sqlalchemy import Connection, select

from leitai.store.database import build_upsert
from leitai.store.tables import usage

_SECONDS_PER_DAY: Final = 86_400


def add_daily_token_usage(connection: Connection, now: float, token_count: int) -> None:
    """Add `token_count`, which may be negative, to the usage of the day that contains `now`."""
    statement = build_upsert(connection, usage)
    increment = {"tokens": usage.c.tokens + statement.excluded.tokens}
    connection.execute(
        statement.on_conflict_do_update(index_elements=["day"], set_=increment),
        {"day": _to_epoch_day(now), "tokens": token_count},
    )


def get_daily_token_usage(connection: Connection, now: float) -> int:
    """Return the number of tokens used on the day that contains `now`."""
    return connection.scalar(select(usage.c.tokens).where(usage.c.day == _to_epoch_day(now))) or 0


def compute_seconds_until_usage_reset(now: float) -> float:
    """Return the seconds from `now` until the next midnight UTC."""
    return -now % _SECONDS_PER_DAY


def _to_epoch_day(now: float) -> int:
    return int(now // _SECONDS_PER_DAY)
