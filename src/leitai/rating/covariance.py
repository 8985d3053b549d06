"""The closed-form covariance of a fit: the sandwich estimator, clustered by voter and by prompt.

The variance of the votes is estimated from their residuals, not from the model, so the intervals
stay valid with ties, fractional outcomes and weights (White 1980). Votes are assumed independent
unless they share a voter or a prompt; those are clustered two-way (Cameron, Gelbach and Miller
2011). With few clusters, Student's t distribution replaces the normal.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np
import polars as pl
lazy from scipy.sparse import csr_array

from leitai.core.notes import Note
from leitai.rating.encoding import (
    EncodedVotes,
    PairTotals,
    encode_names,
    factorize_keys,
    get_column_or_ones,
    has_values,
    multiply_columns,
)
from leitai.rating.likelihood import (
    CHUNK_ROWS,
    Observations,
    Predictions,
    add_half_outer_products,
    add_tie_terms,
    complete_symmetric_matrix,
    predict_outcomes,
    sum_outer_products,
)
from leitai.rating.scale import (
    Z95,
    BoolArray,
    FloatArray,
    IntArray,
    divide_or_zero,
    sum_by_index,
    take_rows,
)
from leitai.rating.solver import Posterior

MIN_CLUSTER_COUNT_BY_KIND: Final = {"voter": 10, "prompt": 4}
"""Below these counts, the voters or prompts are treated as fixed: so few voters are a selected
panel, and so few prompts give no usable variance estimate."""
_DENSE_SPEEDUP: Final = 300
"""The number of BLAS multiplications that take as long as one in a sparse product."""
_MAX_LEVERAGE: Final = 0.75


@dataclass(frozen=True)
class Clusters:
    """The clusters of a vote table, and the notes that describe how the intervals treat them."""

    codes: dict[str, IntArray]
    """For `voter` and `prompt`, if clustered: each vote's cluster index, or -1 for none."""
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class RobustCovariance:
    """The covariance of a fit, and the kind of cluster that contributes the most variance."""

    covariance: FloatArray
    clustered_by: str | None = None


@dataclass(frozen=True)
class _Residuals:
    """The weighted residuals of a single vote of each row, and the fit's predictions for it."""

    observations: Observations
    count: FloatArray
    outcome_residual: FloatArray
    tie_residual: FloatArray | None
    weight: FloatArray
    predictions: Predictions


@dataclass(frozen=True)
class Meat:
    """The middle term of the sandwich: the variance of the score at the fitted `parameters`.

    `observations` must have the same rows as `votes`.
    """

    votes: EncodedVotes
    observations: Observations
    parameters: FloatArray

    def compute_independent_variance(self, row_mask: BoolArray | None = None) -> FloatArray:
        """Return the score variance of the rows in `row_mask`, or of all, as independent votes."""
        n, size = len(self.votes.models), len(self.parameters)
        meat = np.zeros((size, size))
        for chunk in self._iter_residual_chunks(row_mask):
            weighted = multiply_columns(chunk.count, chunk.outcome_residual)
            add_half_outer_products(meat, chunk.observations, weighted * chunk.outcome_residual, n)
            if chunk.tie_residual is not None:
                tie_term = float(chunk.count @ chunk.tie_residual**2)
                add_tie_terms(meat, chunk.observations, weighted * chunk.tie_residual, tie_term, n)
        return complete_symmetric_matrix(meat, n)

    def compute_clustered_variance(self, codes: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the score variance clustered by `codes`, and each parameter's degrees of freedom.

        A cluster's leverage on a parameter is its share of the information about that parameter.
        Scores are inflated for leverage (Fay and Graubard 2001), and unequal leverages reduce the
        degrees of freedom (Satterthwaite 1946).
        """
        size = len(self.parameters)
        meat, squared_leverage = self.compute_independent_variance(codes < 0), np.zeros(size)
        for rows in _batch_rows_by_cluster(codes, max(CHUNK_ROWS, size**2 // 8)):
            offsets = codes.take(rows).astype(np.intp)
            offsets = (offsets - offsets.min()) * size
            index_terms, score_terms, information_terms = zip(
                *self._iter_score_terms(self._compute_residuals(rows)), strict=True
            )
            # A cell is a (cluster, parameter) pair that occurs in this batch.
            keys = np.concatenate([offsets + indices for indices in index_terms])
            cells, cell_indices = factorize_keys(keys, int(offsets.max()) + size)
            cluster_indices, parameter_indices = np.divmod(cells, size)
            leverage = divide_or_zero(
                sum_by_index(cell_indices, np.concatenate(information_terms), len(cells)),
                self._total_information[parameter_indices],
            )
            scores = sum_by_index(cell_indices, np.concatenate(score_terms), len(cells))
            scores /= np.sqrt(1 - np.minimum(leverage, _MAX_LEVERAGE))
            meat += _compute_gram_matrix(scores, cluster_indices, parameter_indices, size)
            squared_leverage += sum_by_index(parameter_indices, leverage**2, size)
        return meat, 1 / squared_leverage.clip(1e-9) - 1

    @cached_property
    def _total_information(self) -> FloatArray:
        """The information about each parameter, summed over all votes."""
        total = np.zeros(len(self.parameters))
        for chunk in self._iter_residual_chunks():
            for parameter_indices, _, information in self._iter_score_terms(chunk):
                total += sum_by_index(parameter_indices, information, len(total))
        return total

    def _iter_residual_chunks(self, row_mask: BoolArray | None = None) -> Iterator[_Residuals]:
        for start in range(0, len(self.observations.a), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            if row_mask is None:
                yield self._compute_residuals(rows)
            elif row_mask[rows].any():
                yield self._compute_residuals(start + np.flatnonzero(row_mask[rows]))

    def _compute_residuals(self, rows: slice | IntArray) -> _Residuals:
        votes, observations = self.votes, self.observations.select_rows(rows)
        predictions = predict_outcomes(observations, self.parameters, len(votes.models))
        count, weight, outcome = (
            take_rows(column, rows) for column in (votes.count, votes.weight, votes.outcome)
        )
        outcome_residual = multiply_columns(weight, outcome - predictions.win_probability)
        tie_residual = (
            None
            if observations.tie_weight is None
            else weight * ((votes.winner[rows] >= 2) - predictions.tie_probability)
        )
        return _Residuals(observations, count, outcome_residual, tie_residual, weight, predictions)

    def _iter_score_terms(
        self, chunk: _Residuals
    ) -> Iterator[tuple[IntArray, FloatArray, FloatArray]]:
        """Yield the rows' (parameter index, score, information) for each term of the model."""
        score = multiply_columns(chunk.count, chunk.outcome_residual)
        information = multiply_columns(
            chunk.count, multiply_columns(chunk.weight, chunk.predictions.variance)
        )
        yield chunk.observations.a, score, information
        yield chunk.observations.b, -score, information
        for index, x in enumerate(chunk.observations.covariates, len(self.votes.models)):
            yield np.full(len(x), index), score * x, information * x**2
        if chunk.tie_residual is not None:
            tie_indices = np.full(len(score), len(self.parameters) - 1)
            yield tie_indices, chunk.count * chunk.tie_residual, information


def find_clusters(votes: pl.DataFrame) -> Clusters:
    """Cluster `votes` by the voters and by the prompts that have more than one vote."""
    vote_counts = get_column_or_ones(votes, "count")
    codes_by_kind, cluster_count_by_unit, notes = {}, {}, []
    for kind, column in (
        ("voter", _find_voter_column(votes)),
        ("prompt", _find_prompt_column(votes)),
    ):
        if column is None:
            continue
        cluster_count, codes = _encode_cluster_ids(column)
        codes = _drop_singleton_clusters(codes, cluster_count, vote_counts)
        if codes.max() < 0:
            continue
        unit = "battle" if column.name == "battle_id" else kind
        if cluster_count >= MIN_CLUSTER_COUNT_BY_KIND[kind]:
            codes_by_kind[kind] = codes
            cluster_count_by_unit[unit] = cluster_count
        else:
            notes.append(_build_fixed_clusters_note(unit, cluster_count))
    if cluster_count_by_unit:
        notes.insert(0, _build_clustering_note(cluster_count_by_unit))
    return Clusters(codes_by_kind, tuple(notes))


def compute_sandwich_covariance(
    meat: Meat, pairs: PairTotals, posterior: Posterior, bread: FloatArray
) -> RobustCovariance:
    """Return the parameters' covariance, `bread @ meat @ bread`; see the module docstring.

    `bread` is the inverse information matrix. Clustering never reduces a parameter's variance
    below its value for independent votes.
    """
    votes = meat.votes
    cubed_weight = pairs.sum_by_pair(
        multiply_columns(votes.total_weight, multiply_columns(votes.weight, votes.weight))
    )
    correction = _compute_meat_correction(cubed_weight, posterior, meat.parameters, bread)
    independent_covariance = bread @ (meat.compute_independent_variance() + correction) @ bread
    if not votes.clusters:
        return RobustCovariance(independent_covariance)

    min_variance = independent_covariance.diagonal()
    summed_covariance, variance_by_kind = np.zeros_like(independent_covariance), {}
    for kind, codes in votes.clusters.items():
        clustered_meat, degrees_of_freedom = meat.compute_clustered_variance(codes)
        covariance = bread @ clustered_meat @ bread
        summed_covariance += covariance
        inflation = (_approximate_t_quantile(degrees_of_freedom) / Z95) ** 2
        variance_by_kind[kind] = covariance.diagonal() * inflation
    variance = np.maximum.reduce([min_variance, *variance_by_kind.values()])
    if len(variance_by_kind) == 2:
        clustered_meat, _ = meat.compute_clustered_variance(
            _intersect_clusters(votes.count, *votes.clusters.values())
        )
        intersection_variance = ((bread @ clustered_meat) * bread).sum(axis=1)
        variance = np.maximum(variance, sum(variance_by_kind.values()) - intersection_variance)

    # Subtracting whole matrices could give a rating difference a negative variance. So the
    # correlations come from a sum of covariances, and only the diagonal from the subtraction.
    deficit = np.sqrt((1 - divide_or_zero(summed_covariance.diagonal(), min_variance)).clip(0))
    summed_covariance += deficit * independent_covariance * deficit[:, None]
    scale = np.sqrt(divide_or_zero(variance, summed_covariance.diagonal()).clip(0))
    dominant_kind = max(variance_by_kind, key=lambda kind: variance_by_kind[kind].sum())
    return RobustCovariance(scale * summed_covariance * scale[:, None], dominant_kind)


def _find_voter_column(votes: pl.DataFrame) -> pl.Series | None:
    return votes["voter"] if has_values(votes, "voter") else None


def _find_prompt_column(votes: pl.DataFrame) -> pl.Series | None:
    """Return each vote's prompt key: the first of `prompt_id`, `prompt` and `battle_id` it has."""
    names = [name for name in ("prompt_id", "prompt", "battle_id") if has_values(votes, name)]
    if not names:
        return None
    if len(names) == 1 or not votes[names[0]].has_nulls():
        return votes[names[0]]
    prefixed_keys = (pl.lit(f"{name}:") + pl.col(name).cast(pl.String) for name in names)
    return votes.select(prompt=pl.coalesce(prefixed_keys)).to_series()


def _encode_cluster_ids(column: pl.Series) -> tuple[int, IntArray]:
    """Return the number of distinct values, and each row's code, independent of row order."""
    if column.dtype == pl.Categorical:
        names, (codes,) = encode_names(column)
        return len(names), codes
    # Text may differ in every row, and hashing it is faster than casting it to a categorical.
    is_present = column.is_not_null().to_numpy()
    hashes, hash_indices = np.unique(column.drop_nulls().hash().to_numpy(), return_inverse=True)
    codes = np.full(len(column), -1, np.int32)
    codes[is_present] = hash_indices
    return len(hashes), codes


def _drop_singleton_clusters(
    codes: IntArray, cluster_count: int, vote_counts: FloatArray
) -> IntArray:
    """Renumber the clusters of more than one vote. Other rows get -1, as independent votes."""
    is_repeated = sum_by_index(codes + 1, vote_counts, cluster_count + 1)[1:] > 1
    new_codes = np.where(is_repeated, is_repeated.cumsum() - 1, -1)
    return np.append(new_codes, -1).astype(np.int32)[codes]


def _build_clustering_note(cluster_count_by_unit: Mapping[str, int]) -> Note:
    match cluster_count_by_unit:
        case {"voter": voter_count, "prompt": prompt_count}:
            return Note(
                "Intervals account for repeated votes, clustered by {voter_count:,} voters and "
                "{prompt_count:,} prompts.",
                code="clustered_by_voter_and_prompt",
                voter_count=voter_count,
                prompt_count=prompt_count,
            )
        case {"voter": voter_count, "battle": battle_count}:
            return Note(
                "Intervals account for repeated votes, clustered by {voter_count:,} voters and "
                "{battle_count:,} battles.",
                code="clustered_by_voter_and_battle",
                voter_count=voter_count,
                battle_count=battle_count,
            )
        case {"voter": voter_count}:
            return Note(
                "Intervals account for repeated votes, clustered by {voter_count:,} voters.",
                code="clustered_by_voter",
                voter_count=voter_count,
            )
        case {"prompt": prompt_count}:
            return Note(
                "Intervals account for repeated votes, clustered by {prompt_count:,} prompts.",
                code="clustered_by_prompt",
                prompt_count=prompt_count,
            )
    return Note(
        "Intervals account for repeated votes, clustered by {battle_count:,} battles.",
        code="clustered_by_battle",
        battle_count=cluster_count_by_unit["battle"],
    )


def _build_fixed_clusters_note(unit: str, count: int) -> Note:
    if unit == "voter":
        return Note(
            "The panel of {count:,} {count:voter|voters} is treated as fixed: the intervals do not "
            "generalize to other voters.",
            code="voters_treated_as_fixed",
            count=count,
        )
    if unit == "prompt":
        return Note(
            "The set of {count:,} {count:prompt|prompts} is treated as fixed: the intervals do not "
            "generalize to other prompts.",
            code="prompts_treated_as_fixed",
            count=count,
        )
    return Note(
        "The set of {count:,} {count:battle|battles} is treated as fixed: the intervals do not "
        "generalize to other battles.",
        code="battles_treated_as_fixed",
        count=count,
    )


def _batch_rows_by_cluster(codes: IntArray, batch_size: int) -> list[IntArray]:
    """Return the clustered rows' indices in batches of about `batch_size`, splitting no cluster."""
    cluster_sizes = sum_by_index(codes + 1, None, codes.max() + 2)[1:].astype(np.intp)
    cluster_offsets = cluster_sizes.cumsum() - cluster_sizes
    # The rows with code -1 go in batch 0, which is discarded.
    batch_by_cluster = np.append(1 + cluster_offsets // batch_size, 0)
    # NumPy's stable sort takes linear time on small integer types.
    batch_by_row = batch_by_cluster.astype(np.min_scalar_type(batch_by_cluster.max()))[codes]
    batches = np.split(
        batch_by_row.argsort(kind="stable"),
        sum_by_index(batch_by_row, None, batch_by_cluster.max() + 1).cumsum().astype(np.intp),
    )
    return [rows for rows in batches[1:] if len(rows)]


def _intersect_clusters(
    vote_counts: FloatArray, voter_codes: IntArray, prompt_codes: IntArray
) -> IntArray:
    """Return the codes of the clusters of votes that share both a voter and a prompt."""
    codes = np.full(len(voter_codes), -1, np.int32)
    cluster_count, prompt_count = 0, int(prompt_codes.max()) + 1
    for rows in _batch_rows_by_cluster(np.where(prompt_codes < 0, -1, voter_codes), 1 << 16):
        keys = voter_codes[rows].astype(np.int64) * prompt_count + prompt_codes[rows]
        distinct_keys, key_indices = np.unique(keys, return_inverse=True)
        batch_codes = _drop_singleton_clusters(key_indices, len(distinct_keys), vote_counts[rows])
        codes[rows] = np.where(batch_codes < 0, -1, cluster_count + batch_codes)
        cluster_count += int(batch_codes.max()) + 1
    return codes


def _compute_gram_matrix(
    values: FloatArray, rows: IntArray, columns: IntArray, column_count: int
) -> FloatArray:
    """Return `M.T @ M` for `M[rows, columns] = values`, dense or sparse, whichever is faster."""
    row_sizes = np.bincount(rows)
    shape = (len(row_sizes), column_count)
    if len(row_sizes) * column_count**2 < _DENSE_SPEEDUP * (row_sizes @ row_sizes) + 2e8:
        dense = np.zeros(shape)
        dense[rows, columns] = values
        return dense.T @ dense
    sparse = csr_array((values, columns, np.r_[0, row_sizes.cumsum()]), shape=shape)
    return np.asarray((sparse.T @ sparse).toarray())


def _compute_meat_correction(
    cubed_weight: FloatArray, posterior: Posterior, parameters: FloatArray, bread: FloatArray
) -> FloatArray:
    """Return the variance that the residuals omit: the prior's, and the part lost to leverage.

    Without it, a single win, an unbeaten record or only ties would give a narrow interval. A
    vote's leverage grows with its weight, so the same holds for a few heavily weighted votes.
    """
    prior, variance = posterior.pseudo_observations, bread.diagonal()
    predictions = predict_outcomes(prior, parameters, posterior.model_count)
    logit_variance = variance[prior.a] + variance[prior.b] - 2 * bread[prior.a, prior.b]
    leverage = predictions.variance * logit_variance
    leverage_term = cubed_weight * leverage * predictions.variance
    prior_term = prior.total_weight * (0.25 + (predictions.win_probability - 0.5) ** 2)
    return np.diag(posterior.ridge) + sum_outer_products(
        prior, leverage_term + prior_term, posterior.model_count, len(parameters)
    )


def _approximate_t_quantile(degrees_of_freedom: FloatArray) -> FloatArray:
    """Return Student's 97.5% quantile by Fisher's (1925) series, without importing SciPy.

    The error is under 0.2% from 3 degrees of freedom up. Smaller values are raised to 3.
    """
    inverse = 1 / degrees_of_freedom.clip(3)
    return np.asarray(np.polyval([1.58953, 2.55585, 2.82250, 2.37227, Z95], inverse))
