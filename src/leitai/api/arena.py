"""`leitai.Arena`: an arena in memory, for notebooks and simulations."""

from collections.abc import Iterable, Mapping
from typing import Final, Unpack

import numpy as np
import polars as pl

from leitai.core.errors import InputError
from leitai.core.text import format_count
from leitai.core.vote_table import VOTE_TABLE_SCHEMA
from leitai.core.votes import WINNERS, Winner
from leitai.rating.engine import rank_votes
from leitai.rating.leaderboard import Leaderboard
from leitai.rating.options import RankKeywords, RankOptions
from leitai.rating.pairing import Goal, PairSampler

_VOTE_COLUMNS: Final = ("model_a", "model_b", "winner", "voter", "prompt_id", "category")


class Arena:
    """Samples the most informative pairs of `models`, and keeps their votes in memory.

    `goal` is "order" (rank all models), "best" (find the best one) or "uniform". `weights` scale
    how often each model is sampled. With a `seed`, the same votes give the same pairs.
    """

    def __init__(
        self,
        models: Iterable[str] = (),
        goal: Goal = "order",
        seed: int | None = None,
        *,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        if isinstance(models, str):
            raise InputError(
                "models must be a list of names, such as [{name!r}].",
                code="models_not_a_list",
                name=models,
            )
        self._sampler = PairSampler(goal=goal)
        self._rng = np.random.default_rng(seed)
        self._votes: list[tuple[str | None, ...]] = []
        for model in models:
            self.add_model(model)
        for model, weight in (weights or {}).items():
            self._require_model(model)
            self._sampler.set_weight(model, weight)

    @property
    def models(self) -> tuple[str, ...]:
        """The models, in the order in which they were added."""
        return self._sampler.models

    @property
    def votes(self) -> pl.DataFrame:
        """The votes so far, as a table that `leitai.rank` reads."""
        table = pl.DataFrame(self._votes, dict.fromkeys(_VOTE_COLUMNS, pl.String), orient="row")
        return table.cast({name: VOTE_TABLE_SCHEMA[name] for name in _VOTE_COLUMNS})

    def add_model(self, model: str) -> None:
        """Add `model`, which is sampled more often until its rating is established."""
        if not isinstance(model, str) or not model.strip():
            raise InputError(
                "A model's name must be a string and not blank; found {name!r}.",
                code="model_name_not_text",
                name=model,
            )
        self._sampler.add_model(model)

    def pick_pair(self) -> tuple[str, str]:
        """Return the next two models to compare, on random sides."""
        pair = self._sampler.sample_pair(self._rng)
        return pair.model_a, pair.model_b

    def record(
        self,
        model_a: str,
        model_b: str,
        winner: Winner,
        *,
        voter: str | None = None,
        prompt_id: str | None = None,
        category: str | None = None,
    ) -> None:
        """Record a vote. With `voter` and `prompt_id`, the intervals account for repeated ones."""
        self._require_model(model_a)
        self._require_model(model_b)
        if winner not in WINNERS:
            raise InputError(
                "winner is {winner!r}. Use one of: {winners}.",
                code="invalid_winner_argument",
                winner=winner,
                winners=WINNERS,
            )
        if model_a != model_b:
            self._sampler.record_vote(model_a, model_b, winner)
        labels = (None if label is None else str(label) for label in (voter, prompt_id, category))
        self._votes.append((model_a, model_b, winner, *labels))

    def leaderboard(self, **options: Unpack[RankKeywords]) -> Leaderboard:
        """Compute the leaderboard of every model. `options` are those of `leitai.rank`."""
        return rank_votes(self.votes, RankOptions(**options), models=self.models)

    def __repr__(self) -> str:
        model_count = format_count(len(self.models), "model")
        return f"<Arena of {model_count}, with {format_count(len(self._votes), 'vote')}>"

    def _require_model(self, model: str) -> None:
        if model not in self.models:
            raise InputError(
                "The arena has no model {model!r}. Call add_model first.",
                code="model_not_added",
                model=model,
            )
