"""The arenas that a principal may access, each with the settings and facets that a client needs."""

from typing import Literal

from pydantic import BaseModel

from leitai.auth.principals import Principal
from leitai.config.file import Config
from leitai.core.votes import HUMAN_SOURCE, Role
from leitai.runtime.catalog import Catalog
from leitai.votes.snapshots import ArenaSnapshot
from leitai.votes.view_cache import ViewCache


class SessionArena(BaseModel):
    """An arena that the caller may access. `categories` and `sources` are those with votes."""

    name: str
    title: str
    role: Role
    board: Literal["bt", "elo", "style"]
    categories: list[str]
    sources: list[str]
    live: bool
    models: int
    suggestions: list[str]


async def list_accessible_arenas(
    catalog: Catalog, view_cache: ViewCache, config: Config, principal: Principal
) -> list[SessionArena]:
    """Return each arena of `catalog` in which `principal` has a role, oldest first."""
    arenas = []
    for arena in catalog.arenas.values():
        if role := principal.find_role(arena, config):
            categories, sources = await view_cache.get_view(
                arena.name, _compute_facets, _compute_facets
            )
            arenas.append(
                SessionArena(
                    name=arena.name,
                    title=arena.settings.title or arena.name,
                    role=role,
                    board=arena.settings.board,
                    categories=categories,
                    sources=sources,
                    live=arena.settings.live,
                    models=len(catalog.list_active_models(arena)),
                    suggestions=arena.settings.suggestions,
                )
            )
    return arenas


def _compute_facets(snapshot: ArenaSnapshot) -> tuple[list[str], list[str]]:
    """Return the sorted categories and the sorted sources that have votes in `snapshot`."""
    votes = snapshot.get_votes_with_columns("category", "source")
    sources = [source or HUMAN_SOURCE for source in votes["source"].unique()]
    return sorted(votes["category"].unique().drop_nulls()), sorted(sources)
