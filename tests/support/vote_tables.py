"""Builders of small vote tables, and a slow reference fit to compare the engine with."""

import numpy as np
import polars as pl
from scipy.optimize import minimize

from leitai.core.vote_table import VOTE_TABLE_SCHEMA
from leitai.rating.engine import rank_votes
from leitai.rating.options import RankOptions

POINTS_PER_LOGIT = 400 / np.log(10)
SCORE_A_BY_WINNER = {
    "model_a": 1.0,
    "model_b": 0.0,
    "tie": 0.5,
    "both_bad": 0.5,
    "tie (bothbad)": 0.5,
}


def build_vote_table(rows, **columns):
    """Build a vote table from (model_a, model_b, winner) `rows` and additional `columns`."""
    schema = {name: VOTE_TABLE_SCHEMA[name] for name in ("model_a", "model_b", "winner")}
    return add_columns(pl.DataFrame(list(rows), schema=schema, orient="row"), **columns)


def add_columns(votes, **columns):
    return votes.with_columns(
        pl.Series(name, values, dtype=VOTE_TABLE_SCHEMA.get(name))
        for name, values in columns.items()
    )


def build_pair_votes(a, b, wins, losses, ties=0):
    return [(a, b, "model_a")] * wins + [(a, b, "model_b")] * losses + [(a, b, "tie")] * ties


def build_leaderboard(votes, **options):
    votes = votes if isinstance(votes, pl.DataFrame) else build_vote_table(votes)
    return rank_votes(votes, RankOptions(**options))


def get_rating_by_model(leaderboard):
    return {standing.model: standing.rating for standing in leaderboard.models}


def get_interval_widths(leaderboard):
    return {standing.model: standing.upper - standing.lower for standing in leaderboard.models}


def build_design_matrix(votes):
    """Return the sorted models, the dense design matrix, and side A's scores."""
    a, b = (votes[side].cast(pl.String).to_numpy() for side in ("model_a", "model_b"))
    models = np.unique([*a, *b])
    design = (a[:, None] == models).astype(float) - (b[:, None] == models)
    return (
        models.tolist(),
        design,
        np.array([SCORE_A_BY_WINNER[winner] for winner in votes["winner"]]),
    )


def fit_reference_ratings(votes):
    """Fit maximum-likelihood Bradley-Terry ratings, without a prior, by L-BFGS-B."""
    models, design, outcomes = build_design_matrix(votes)
    counts = votes["count"].to_numpy() if "count" in votes.columns else np.ones(len(votes))

    def compute_loss(strengths):
        logits = design @ strengths
        gradient = design.T @ (counts * (1 / (1 + np.exp(-logits)) - outcomes))
        return counts @ (np.logaddexp(0, logits) - outcomes * logits), gradient

    options = {"ftol": 1e-16, "gtol": 1e-9}
    strengths = minimize(
        compute_loss, np.zeros(len(models)), jac=True, method="L-BFGS-B", options=options
    ).x
    return dict(zip(models, 1000 + POINTS_PER_LOGIT * (strengths - strengths.mean()), strict=True))
