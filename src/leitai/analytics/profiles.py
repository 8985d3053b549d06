"""Model profiles: results by category and opponent, the comparison of two models, and versions."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from leitai.analytics.dashboard import compute_leaderboard_without_style
from leitai.core.errors import InputError, NotFoundError
from leitai.rating import analysis
from leitai.rating.leaderboard import Leaderboard, Standing
from leitai.rating.scale import Z95
from leitai.runtime.catalog import Catalog, ModelState, StoredArena
from leitai.votes.snapshots import ArenaSnapshot


@dataclass(frozen=True)
class Showing:
    """A model's win rate in one category, or against one opponent."""

    name: str
    votes: int
    observed: float
    predicted: float | None
    """The win rate that the ratings predict for the same battles."""


@dataclass(frozen=True)
class Profile:
    """One model's results. Categories are ordered by vote count, and opponents by rank."""

    standing: Standing
    categories: list[Showing]
    opponents: list[Showing]


@dataclass(frozen=True)
class Gap:
    """The first model's rating minus the second's, with its 95% confidence interval."""

    points: float
    lower: float
    upper: float
    probability: float
    """The probability that the first model's true rating is the higher."""


@dataclass(frozen=True)
class Duel:
    """The comparison of two models. Wins, losses and rates are the first model's."""

    gap: Gap | None
    """None if no chain of votes connects the models."""
    votes: int
    wins: int
    losses: int
    observed: float | None
    predicted: float | None
    categories: list[Showing]


@dataclass(frozen=True)
class Profiles:
    """The profiles of one or two models. `duel` is null unless there are two."""

    source: str
    models: int
    """The number of models on the leaderboard that have votes."""
    timeline: analysis.Timeline
    profiles: list[Profile]
    duel: Duel | None


@dataclass(frozen=True)
class ModelVersion:
    """A version of a model. `rated_as` differs from `name` if it was merged into another."""

    name: str
    number: int
    current: bool
    state: ModelState
    created: datetime
    rated_as: str
    settings: dict[str, Any] | None
    """The settings that differ from their defaults. None for a model known only from imports."""


def build_model_profiles(snapshot: ArenaSnapshot, models: tuple[str, ...]) -> Profiles:
    """Build the profiles of one or two `models`, from the same leaderboard as the dashboard's."""
    if len(set(models)) < len(models):
        raise InputError(
            "Choose two different models to compare.", code="compared_models_identical"
        )
    votes, leaderboard = snapshot.votes, compute_leaderboard_without_style(snapshot)
    for model in models:
        if model not in leaderboard:
            raise NotFoundError(
                "Model {model!r} has no votes that match these filters.",
                code="model_has_no_matching_votes",
                model=model,
            )
    timeline = analysis.compute_timeline(votes, leaderboard)
    head_to_head = analysis.compute_head_to_head(votes, leaderboard)
    category_rates = analysis.compute_category_rates(votes, leaderboard)
    indices = [timeline.models.index(model) for model in models]
    profiles = [
        Profile(
            leaderboard.models[index],
            _build_win_rate_rows(category_rates.categories, category_rates, index),
            _build_win_rate_rows(head_to_head.models, head_to_head, index),
        )
        for index in indices
    ]
    ratings = [timeline.ratings[index] for index in indices]
    comparison = None
    if len(models) == 2:
        comparison = _compare_model_pair(snapshot, leaderboard, head_to_head, *indices)
    return Profiles(
        source=leaderboard.source,
        models=sum(standing.votes > 0 for standing in leaderboard),
        timeline=analysis.Timeline(
            timeline.axis, timeline.votes, timeline.times, list(models), ratings
        ),
        profiles=profiles,
        duel=comparison,
    )


def list_model_versions(
    catalog: Catalog, arena: StoredArena, model_name: str, *, is_owner: bool
) -> list[ModelVersion]:
    """Return the versions of the model `model_name`, newest first.

    The list is empty for a model that the settings of `arena` leave out, unless `is_owner`.
    """
    named_version = catalog.version_by_name.get(model_name)
    if named_version is None:
        return []
    versions = [
        version
        for version in catalog.version_by_id.values()
        if version.model_id == named_version.model_id
    ]
    arena_models = arena.settings.models
    is_in_arena = arena_models is None or any(
        version.key in arena_models or version.name in arena_models for version in versions
    )
    if not (is_owner or is_in_arena):
        return []
    return [
        ModelVersion(
            name=version.name,
            number=version.version_number,
            current=version.is_current,
            state=version.state,
            created=datetime.fromtimestamp(version.created, UTC),
            rated_as=catalog.rated_name_by_version_id[version.version_id],
            settings=(
                version.settings.model_dump(exclude_defaults=True) if version.settings else None
            ),
        )
        for version in sorted(versions, key=lambda version: -version.version_number)
    ]


def _compare_model_pair(
    snapshot: ArenaSnapshot,
    leaderboard: Leaderboard,
    head_to_head: analysis.HeadToHead,
    first_index: int,
    second_index: int,
) -> Duel:
    """Compare the models at `first_index` and `second_index` of `head_to_head.models`."""
    models = head_to_head.models[first_index], head_to_head.models[second_index]
    gap = None
    if leaderboard[models[0]].group == leaderboard[models[1]].group:
        difference, standard_error = leaderboard.difference(*models)
        margin = Z95 * standard_error
        probability = leaderboard.probability_better(*models)
        gap = Gap(difference, difference - margin, difference + margin, probability)
    pair_votes = analysis.VoteFilter(models=frozenset(models)).filter_votes(snapshot.votes)
    category_rates = analysis.compute_category_rates(pair_votes, leaderboard)
    return Duel(
        gap=gap,
        votes=head_to_head.votes[first_index][second_index],
        wins=head_to_head.wins[first_index][second_index],
        losses=head_to_head.wins[second_index][first_index],
        observed=head_to_head.observed[first_index][second_index],
        predicted=head_to_head.predicted[first_index][second_index],
        categories=_build_win_rate_rows(category_rates.categories, category_rates, first_index),
    )


def _build_win_rate_rows(
    column_names: list[str], table: analysis.HeadToHead | analysis.CategoryRates, model_index: int
) -> list[Showing]:
    """Return the cells of the row `model_index` of `table` that have an observed win rate."""
    cells = zip(
        column_names,
        table.votes[model_index],
        table.observed[model_index],
        table.predicted[model_index],
        strict=True,
    )
    return [
        Showing(name, vote_count, observed, predicted)
        for name, vote_count, observed, predicted in cells
        if observed is not None
    ]
