"""The leaderboard that `leitai.rank`, the command line and the server return, and its text form."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from html import escape
from os import PathLike
from statistics import NormalDist
from typing import Any, Final

import numpy as np
import polars as pl
lazy import pandas as pd
lazy from matplotlib.figure import Figure

from leitai.core.errors import InputError, NotFoundError
from leitai.core.notes import serialize_notes
from leitai.core.text import escape_control_characters, format_count, format_text_table
from leitai.rating.scale import POINTS_PER_LOGIT, FloatArray, compute_win_probability
lazy from leitai.reports.charts import plot_leaderboard

METHOD_NAMES: Final = {"bt": "Bradley-Terry", "davidson": "Davidson", "elo": "Elo"}
MODEL_COLUMN: Final = 1
"""The index of the only left-aligned column of `format_leaderboard_rows`."""
_PRIMARY_SCORES: Final = ("resolution_rate", "combined")
"""The scores that are printed next to the rating. The others go in the last columns."""
_DTYPE_BY_FIELD_TYPE: Final[dict[object, type[pl.DataType]]] = {
    str: pl.String,
    int: pl.Int64,
    bool: pl.Boolean,
    float: pl.Float64,
    float | None: pl.Float64,
}


@dataclass(frozen=True)
class Standing:
    """One model's row of the leaderboard. Ranks apply within its `group` of connected models."""

    model: str
    rating: float
    lower: float
    upper: float
    rank: int
    rank_best: int
    rank_worst: int
    provisional: bool
    group: int
    votes: int
    wins: int
    losses: int
    ties: int
    both_bad: int
    win_rate: float | None
    scores: Mapping[str, float] = field(default_factory=dict)
    controlled_rating: float | None = None
    """The style-controlled rating, if the leaderboard has no controls and has style counts."""
    controlled_lower: float | None = None
    controlled_upper: float | None = None
    judge_votes: int = 0
    """The model's verdict count on an assisted leaderboard. The other counts are human votes."""
    flagged: bool = False
    """Whether the human votes on this model differ significantly from the judges' verdicts."""


@dataclass(frozen=True)
class Effect:
    """The change in side A's log-odds per unit of a covariate, with its 95% interval."""

    coefficient: float
    lower: float
    upper: float
    points: float
    """The coefficient in rating points."""


@dataclass(frozen=True)
class Assistant:
    """The verdict count and calibration slope of one judge of an assisted leaderboard."""

    verdicts: int
    slope: float
    """Human rating points per rating point of the judge."""


@dataclass(frozen=True)
class Assistance:
    """The judges of an assisted leaderboard, and their `worth` in equivalent human votes."""

    judges: Mapping[str, Assistant]
    worth: int


@dataclass(frozen=True)
class Neighbours:
    """Two adjacent models of the leaderboard."""

    above: str
    below: str
    told_apart: bool
    """Whether their ratings differ significantly, at 95% confidence."""
    probability: float
    """The probability that the true rating of `above` is the higher one."""
    more_votes: int
    """The estimated number of further battles between the two that would make the current
    difference significant, or measure it to the target precision. 0 if either already holds."""


@dataclass(frozen=True)
class FirstPlace:
    """Removing about `votes` of the most influential votes would rank `rival` above `model`."""

    model: str
    rival: str
    votes: int


@dataclass(frozen=True)
class Advice:
    """Which ratings have converged and which need more votes, as values and as `sentences`."""

    settled: tuple[str, ...] = ()
    unsettled: tuple[str, ...] = ()
    more_votes: int | None = None
    """The estimated number of further votes, distributed like the existing ones, after which every
    model that is not provisional would be `settled`."""
    neighbours: tuple[Neighbours, ...] = ()
    first_place: FirstPlace | None = None
    sentences: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the advice as a JSON-serializable dict."""
        return {
            "settled": list(self.settled),
            "unsettled": list(self.unsettled),
            "more_votes": self.more_votes,
            "neighbours": [dict(vars(pair)) for pair in self.neighbours],
            "first_place": self.first_place and dict(vars(self.first_place)),
            "sentences": list(self.sentences),
        }


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """Models from best to worst, provisional ones last. `leaderboard["name"]` is a `Standing`."""

    method: str
    source: str
    votes: int
    excluded: Mapping[str, int]
    notes: tuple[str, ...]
    models: tuple[Standing, ...]
    covariance: FloatArray = field(compare=False)
    """The covariance of the ratings, in points squared, in the order of `models`."""
    control: tuple[str, ...] = ()
    """The controls and covariates that the ratings are adjusted for."""
    effects: Mapping[str, Effect] = field(default_factory=dict)
    tie_rate: float | None = None
    """The probability of a tie between equally rated models, in Davidson's model."""
    categories: Mapping[str, Leaderboard] = field(default_factory=dict)
    assist: Assistance | None = None
    advice: Advice = field(default_factory=Advice)

    def __getitem__(self, model: str) -> Standing:
        return self.models[self._get_model_index(model)]

    def __iter__(self) -> Iterator[Standing]:
        return iter(self.models)

    def __contains__(self, model: object) -> bool:
        return any(standing.model == model for standing in self.models)

    def difference(self, model: str, other: str) -> tuple[float, float]:
        """Return the rating of `model` minus that of `other`, and its standard error."""
        i, j = self._get_model_index(model), self._get_model_index(other)
        first, second = self.models[i], self.models[j]
        if first.group != second.group:
            raise InputError(
                "The ratings of {model!r} and {other!r} cannot be compared, because no chain of "
                "votes connects the two models.",
                code="models_not_connected",
                model=model,
                other=other,
            )
        variance = self.covariance[i, i] + self.covariance[j, j] - 2 * self.covariance[i, j]
        return first.rating - second.rating, float(max(variance, 0) ** 0.5)

    def probability_better(self, model: str, other: str) -> float:
        """Return the probability that the true rating of `model` exceeds that of `other`.

        Assumes that the estimated difference is normally distributed.
        """
        difference, standard_error = self.difference(model, other)
        if not standard_error:
            return float(np.sign(difference) + 1) / 2
        return NormalDist().cdf(difference / standard_error)

    def predict(self, model: str, other: str) -> dict[str, float]:
        """Return the `win`, `tie` and `loss` probabilities of `model` in a battle with `other`.

        Only Davidson's (1970) model predicts ties. The other methods count a tie as half a win.
        """
        logit = self.difference(model, other)[0] / POINTS_PER_LOGIT
        tie_odds = (self.tie_rate or 0) / (1 - (self.tie_rate or 0))
        tie = float(tie_odds / (tie_odds + np.cosh(logit / 2)))
        win = float(compute_win_probability(np.array(logit)))
        return {"win": win * (1 - tie), "tie": tie, "loss": (1 - win) * (1 - tie)}

    def to_dict(self) -> dict[str, Any]:
        """Return the leaderboard as a JSON-serializable dict.

        `note_details` repeats each of `notes` with its code and parameters.
        """
        return {
            "method": self.method,
            "source": self.source,
            "votes": self.votes,
            "excluded": dict(self.excluded),
            "notes": [str(note) for note in self.notes],
            "note_details": serialize_notes(self.notes),
            "models": [{**vars(standing), "scores": dict(standing.scores)} for standing in self],
            "control": list(self.control),
            "effects": {name: dict(vars(effect)) for name, effect in self.effects.items()},
            "tie_rate": self.tie_rate,
            "assist": self.assist and asdict(self.assist),
            "advice": self.advice.to_dict(),
            "categories": {
                category: leaderboard.to_dict() for category, leaderboard in self.categories.items()
            },
        }

    def to_polars(self) -> pl.DataFrame:
        """Return one row per model. Each automatic score is a column, such as `score_accuracy`."""
        columns = [
            pl.Series(column.name, [getattr(standing, column.name) for standing in self], dtype)
            for column in fields(Standing)
            if (dtype := _DTYPE_BY_FIELD_TYPE.get(column.type))
        ]
        columns += [
            pl.Series(f"score_{name}", [standing.scores.get(name) for standing in self], pl.Float64)
            for name in _list_score_names(self)
        ]
        table = pl.DataFrame(columns).drop([] if self.assist else ["judge_votes", "flagged"])
        return table if table["controlled_rating"].count() else table.drop("^controlled_.*$")

    # The next two return types are quoted, so that `inspect.signature` resolves no lazy import.
    def to_pandas(self) -> "pd.DataFrame":  # noqa: UP037
        """Return the table of `to_polars` as a pandas DataFrame."""
        return pd.DataFrame(self.to_polars().to_dict(as_series=False))

    def plot(self, path: str | PathLike[str] | None = None) -> "Figure":  # noqa: UP037
        """Plot the ratings and intervals with Matplotlib, and save to a .png or .svg `path`."""
        return plot_leaderboard(self, path)

    def __repr__(self) -> str:
        return format_leaderboard(self)

    def _repr_html_(self) -> str:
        header, *rows = (
            "".join(f"<td>{escape(cell)}</td>" for cell in row)
            for row in format_leaderboard_rows(self)
        )
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        notes = "".join(f"<p>{escape(note)}</p>" for note in format_leaderboard_notes(self))
        # The classes stop a notebook from rendering dollar signs in a model name as TeX.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><caption>{escape(format_leaderboard_title(self))}</caption>"
            f"<thead><tr>{header.replace('td>', 'th>')}</tr></thead><tbody>{body}</tbody></table>"
            f"{notes}</div>"
        )

    def _get_model_index(self, model: str) -> int:
        for index, standing in enumerate(self.models):
            if standing.model == model:
                return index
        raise NotFoundError(
            "The leaderboard has no model {model!r}.", code="model_not_on_leaderboard", model=model
        )


def format_leaderboard(leaderboard: Leaderboard) -> str:
    """Format `leaderboard` and its categories as aligned plain text, truncating no name."""
    sections = [
        escape_control_characters(format_leaderboard_title(leaderboard)),
        format_text_table(format_leaderboard_rows(leaderboard), (MODEL_COLUMN,))
        if leaderboard.models
        else "",
        "\n".join(map(escape_control_characters, format_leaderboard_notes(leaderboard))),
        *(
            f"Category {escape_control_characters(name)}: {format_leaderboard(category)}"
            for name, category in leaderboard.categories.items()
        ),
    ]
    return "\n\n".join(filter(None, sections))


def format_leaderboard_title(leaderboard: Leaderboard) -> str:
    """Return a line with the method, vote count, source and controls of `leaderboard`."""
    method, votes = METHOD_NAMES[leaderboard.method], format_count(leaderboard.votes, "vote")
    controls = f", controlled for {', '.join(leaderboard.control)}" if leaderboard.control else ""
    return f"{method} ratings from {votes} (source: {leaderboard.source}){controls}"


def format_leaderboard_rows(leaderboard: Leaderboard) -> list[list[str]]:
    """Return a header row and one row per model, omitting the columns that do not apply."""
    score_names = _list_score_names(leaderboard)
    formatter_by_header: dict[str, Callable[[Standing], str]] = {
        "Rank": lambda standing: str(standing.rank),
        "Model": lambda standing: (
            standing.model
            + " (provisional)" * standing.provisional
            + " (flagged)" * standing.flagged
        ),
        "Rating": lambda standing: f"{standing.rating:.0f}",
        "95% interval": lambda standing: f"{standing.lower:.0f} to {standing.upper:.0f}",
        **{name: partial(_format_score, name) for name in _PRIMARY_SCORES if name in score_names},
        "Rank range": lambda standing: f"{standing.rank_best}-{standing.rank_worst}",
        "Votes": lambda standing: f"{standing.votes:,}",
        "Win rate": lambda standing: _format_number(standing.win_rate, ".1%"),
    }
    if leaderboard.assist:
        formatter_by_header["Verdicts"] = lambda standing: f"{standing.judge_votes:,}"
    if any(standing.controlled_rating is not None for standing in leaderboard):
        formatter_by_header["Style-controlled"] = lambda standing: _format_number(
            standing.controlled_rating, ".0f"
        )
    if len({standing.group for standing in leaderboard if standing.votes}) > 1:
        formatter_by_header["Group"] = lambda standing: str(standing.group)
    secondary_scores = [name for name in score_names if name not in _PRIMARY_SCORES]
    formatters = list(formatter_by_header.values())
    formatters += [partial(_format_score, name) for name in secondary_scores]
    rows = [[format_cell(standing) for format_cell in formatters] for standing in leaderboard]
    return [[*formatter_by_header, *secondary_scores], *rows]


def format_leaderboard_notes(leaderboard: Leaderboard) -> list[str]:
    """Return the sentences printed below the table: effects, exclusions, notes and advice."""
    sentences = [
        f"Effect of {name}: {effect.coefficient:+.3g} log-odds (95% interval "
        f"{effect.lower:+.3g} to {effect.upper:+.3g}), or {effect.points:+.3g} rating points."
        for name, effect in leaderboard.effects.items()
    ]
    if leaderboard.tie_rate is not None:
        sentences.append(f"Tie probability for equally rated models: {leaderboard.tie_rate:.1%}.")
    if leaderboard.excluded:
        counts = (f"{reason} {count:,}" for reason, count in leaderboard.excluded.items())
        sentences.append(f"Excluded votes: {', '.join(counts)}.")
    return [*sentences, *leaderboard.notes, *leaderboard.advice.sentences]


def _list_score_names(leaderboard: Leaderboard) -> list[str]:
    """Return the sorted names of the automatic scores that at least one model has."""
    return sorted({name for standing in leaderboard for name in standing.scores})


def _format_score(name: str, standing: Standing) -> str:
    return _format_number(standing.scores.get(name), ",.0f" if name == "length" else ".3f")


def _format_number(value: float | None, format_spec: str) -> str:
    return "-" if value is None else format(value, format_spec)
