"""The filters that every chart and list shares, and the values that they can take."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Final

import polars as pl

from leitai.core.vote_table import STYLE_COUNT_NAMES
from leitai.core.votes import HUMAN_SOURCE, ExclusionReason
from leitai.rating.analysis import VoteFilter
from leitai.rating.selection import build_unknown_name_error, get_category_names, list_sources
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Datastore
from leitai.store.battles import ScoreFilter, compute_mean_scores
from leitai.store.prompts import count_prompts_by_category
from leitai.votes.snapshots import ArenaSnapshot
from leitai.votes.view_cache import ViewCache

MAX_FILTER_CHOICES: Final = 500


@dataclass(frozen=True)
class AnalyticsScope:
    """Filters that apply to every chart and list. It is hashable, for use in cache keys."""

    since: datetime | None = None
    until: datetime | None = None
    category: str | None = None
    language: str | None = None
    tags: frozenset[str] = frozenset()
    """Each is KEY=VALUE. For every key, a model must have one of the values given for that key."""
    judge: str | None = None

    def to_vote_filter(self, snapshot: ArenaSnapshot) -> VoteFilter:
        """Convert to a filter on votes, resolving `tags` to the models of `snapshot`."""
        models = None
        if self.tags:
            required_keys = {tag.partition("=")[0] for tag in self.tags}
            models = frozenset(
                model
                for model, tags in _collect_tags_by_model(snapshot).items()
                if required_keys <= {tag.partition("=")[0] for tag in tags & self.tags}
            )
        return VoteFilter(self.since, self.until, self.category, self.language, models, self.judge)

    def filter_snapshot(self, snapshot: ArenaSnapshot) -> ArenaSnapshot:
        """Return `snapshot` with only this scope's votes and models, set to rate its source."""
        settings = snapshot.arena.settings
        vote_filter = replace(self, judge=self.judge or settings.source).to_vote_filter(snapshot)
        models = [
            version.name
            for version in snapshot.catalog.list_active_models(snapshot.arena)
            if vote_filter.models is None or version.name in vote_filter.models
        ]
        votes, source = vote_filter.filter_votes(snapshot.votes), vote_filter.source
        if source is None and HUMAN_SOURCE not in (sources := list_sources(votes)):
            # Judges are never pooled, so the first is rated. The leaderboard names its source.
            source = next(iter(sources), None)
        settings = settings.model_copy(update={"source": source, "models": models})
        return replace(snapshot, arena=replace(snapshot.arena, settings=settings), votes=votes)

    def filter_snapshot_and_scores(
        self, datastore: Datastore, snapshot: ArenaSnapshot
    ) -> ArenaSnapshot:
        """Apply `filter_snapshot` without style columns, and average only this scope's scores."""
        scores = snapshot.scores
        score_filter = ScoreFilter(self.category, self.language, self.since, self.until)
        if scores and score_filter != ScoreFilter():
            model_names = snapshot.catalog.rated_name_by_version_id
            with datastore.database.connect() as connection:
                scores = compute_mean_scores(
                    connection, snapshot.arena.id, model_names, score_filter
                )
        return replace(self.filter_snapshot(drop_style_columns(snapshot)), scores=scores)


@dataclass(frozen=True)
class FilterChoices:
    """The values that the filters can take. Categories and languages are ordered by frequency."""

    models: list[str]
    categories: list[str]
    languages: list[str]
    tags: list[str]
    sources: list[str]
    first: datetime | None
    last: datetime | None


def drop_style_columns(snapshot: ArenaSnapshot) -> ArenaSnapshot:
    """Drop the style counts, so that the engine skips a fit that would triple the compute time."""
    columns = [f"{name}_{side}" for name in STYLE_COUNT_NAMES for side in "ab"]
    return replace(snapshot, votes=snapshot.votes.drop(columns, strict=False))


def build_filter_choices(snapshot: ArenaSnapshot) -> FilterChoices:
    """Collect the filter values in `snapshot`. Other arenas' models and tags are left out."""
    votes = snapshot.get_votes_with_columns("category", "language", "time", "excluded")
    # An expert may still redo these reviews, so they must not reveal a model's name.
    votes = votes.filter(
        ~pl.col("excluded")
        .is_in([ExclusionReason.UNDOABLE, ExclusionReason.UNDONE])
        .fill_null(False)
    )
    models = {version.name for version in snapshot.catalog.list_active_models(snapshot.arena)}
    models |= {*votes["model_a"].unique(), *votes["model_b"].unique()}
    tags = {
        tag
        for model, model_tags in _collect_tags_by_model(snapshot).items()
        if model in models
        for tag in model_tags
    }
    first_time, last_time = votes.select(first=pl.min("time"), last=pl.max("time")).row(0)
    return FilterChoices(
        models=sorted(models, key=lambda model: (model.casefold(), model)),
        categories=_list_values_by_frequency(votes["category"]),
        languages=_list_values_by_frequency(votes["language"]),
        tags=sorted(tags),
        sources=list_sources(votes),
        first=first_time,
        last=last_time,
    )


async def require_known_category(
    datastore: Datastore, view_cache: ViewCache, arena: StoredArena, category: str | None
) -> None:
    """Raise `InputError` if `category` is in none of the arena's settings, votes and prompts."""
    if category is None or category in await view_cache.get_view(
        arena.name, _collect_vote_categories, _collect_vote_categories
    ):
        return
    # The cached view may be stale, so the current snapshot is checked too.
    valid_categories = _collect_vote_categories(await view_cache.get_snapshot(arena.name))
    valid_categories.update(
        arena.settings.categories,
        await datastore.database.read(count_prompts_by_category, arena.id),
    )
    if category not in valid_categories:
        raise build_unknown_name_error("category", category, valid_categories)


def _collect_tags_by_model(snapshot: ArenaSnapshot) -> dict[str, set[str]]:
    """Return the KEY=VALUE tags of every declared model version in the catalog, by name."""
    return {
        version.name: {f"{key}={value}" for key, value in version.settings.tags.items()}
        for version in snapshot.catalog.version_by_id.values()
        if version.settings
    }


def _list_values_by_frequency(column: pl.Series) -> list[str]:
    """Return the `MAX_FILTER_CHOICES` most frequent values in `column`, most frequent first."""
    value_counts = column.drop_nulls().value_counts().rows()
    value_counts.sort(key=lambda row: (-row[1], row[0]))
    return [value for value, _ in value_counts[:MAX_FILTER_CHOICES]]


def _collect_vote_categories(snapshot: ArenaSnapshot) -> set[str]:
    return get_category_names(snapshot.votes)
