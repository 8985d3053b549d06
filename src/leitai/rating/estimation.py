"""Fit the votes of one source with the method that the options select."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from leitai.core.notes import Note
from leitai.rating.bradley_terry import fit_bradley_terry
from leitai.rating.covariance import find_clusters
from leitai.rating.elo import MAX_WEIGHT, Elo
from leitai.rating.encoding import (
    EncodedVotes,
    compute_vote_weights,
    encode_names,
    encode_votes,
    get_column_or_ones,
)
from leitai.rating.options import RankOptions
from leitai.rating.scale import FloatArray, divide_or_zero, sum_by_index
from leitai.rating.solver import Fit, limit_blas_threads
from leitai.rating.style import build_covariates


def fit_votes(
    votes: pl.DataFrame, options: RankOptions, elo: Elo | None = None
) -> tuple[Fit, EncodedVotes]:
    """Fit `votes`, which must have passed through `add_style_counts` and `drop_excluded_votes`.

    `elo` is a state that already includes exactly these votes. Without it, Elo replays them.
    """
    if votes.is_empty():
        return Fit((), np.zeros(0), np.zeros((0, 0)), np.zeros(0, int)), encode_votes(votes)
    with limit_blas_threads():
        covariates, clusters = build_covariates(votes, options), find_clusters(votes)
        weight_factors, notes = None, [*clusters.notes, *covariates.notes]
        if options.category_weights:
            weight_factors, note = _compute_category_factors(votes, options.category_weights)
            notes.append(note)
        encoded_votes = encode_votes(votes, weight_factors, covariates.values, clusters.codes)
        fit = fit_bradley_terry(encoded_votes, options, covariates.names)
    if options.method == "elo":
        if elo is None:
            elo = Elo(options)
            elo.update(votes)
        fit = _build_elo_fit(elo.ratings, fit, options.anchors)
        if get_column_or_ones(votes, "weight").max() > MAX_WEIGHT:
            notes.append(
                Note(
                    "Elo caps each vote's weight at {limit}.",
                    code="elo_weight_capped",
                    limit=MAX_WEIGHT,
                )
            )
    effects = covariates.rescale_effects(fit.effects)
    return replace(fit, effects=effects, notes=tuple(notes)), encoded_votes


def _compute_category_factors(
    votes: pl.DataFrame, category_weights: Mapping[str, float]
) -> tuple[FloatArray, Note]:
    """Return a weight factor for each vote, and a note with each category's share of the weight.

    The votes of a category sum to its entry in `category_weights`, whatever their number. An
    unlisted category sums to 1, and so do the votes without a category.
    """
    column = votes.get_column("category", default=pl.repeat(None, len(votes), eager=True))
    names, (codes,) = encode_names(column)
    # Index 0 holds the votes without a category.
    observed_weights = sum_by_index(
        codes + 1, get_column_or_ones(votes, "count") * compute_vote_weights(votes), len(names) + 1
    )
    requested_weights = np.array([1.0, *(category_weights.get(name, 1.0) for name in names)])
    target_weights = requested_weights * (observed_weights > 0)
    uncategorized_share, *shares = (target_weights / target_weights.sum()).tolist()
    note = _build_category_note(dict(zip(names, shares, strict=True)), uncategorized_share)
    return divide_or_zero(target_weights, observed_weights)[codes + 1], note


def _build_category_note(share_by_name: Mapping[str, float], uncategorized_share: float) -> Note:
    shares = [f"{name} {share:.1%}" for name, share in share_by_name.items() if share]
    if not uncategorized_share:
        return Note("Weight by category: {shares}.", code="category_shares", shares=shares)
    if not shares:
        return Note(
            "Votes without a category have 100% of the weight.", code="all_weight_uncategorized"
        )
    return Note(
        "Weight by category: {shares}. Votes without a category have {uncategorized_share:.1%}.",
        code="category_shares_with_uncategorized",
        shares=shares,
        uncategorized_share=uncategorized_share,
    )


def _build_elo_fit(
    rating_by_model: Mapping[str, float], reference: Fit, anchors: Mapping[str, float]
) -> Fit:
    """Return the Elo ratings with their covariance as estimates of the models' true strengths.

    `reference` is the Bradley-Terry fit of the same votes. An Elo rating's error is modelled as
    that fit's error plus its deviation from that fit, which is caused by K and the vote order.
    """
    ratings = np.array([rating_by_model[model] for model in reference.models])
    groups, n = reference.groups, len(reference.models)
    for model in anchors.keys() & set(reference.models):
        index = reference.models.index(model)
        ratings[groups == groups[index]] += anchors[model] - ratings[index]
    # The two scales are aligned by each group's precision-weighted mean, which an anchor dominates.
    precision = 1 / (reference.covariance.diagonal() + 1e-9)
    deviation = ratings - reference.ratings
    deviation -= (
        sum_by_index(groups, precision * deviation, n)[groups]
        / sum_by_index(groups, precision, n)[groups]
    )
    covariance = reference.covariance + np.diag(deviation**2)
    return replace(reference, ratings=ratings, covariance=covariance, optimum=None)
