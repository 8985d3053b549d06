"""The win graph, and the cycles in it, which no single ranking can represent.

If the models have a true order, every cycle has at least one edge that contradicts it. An edge can
be part of a reported cycle only if it passes a sign-flip test at 5%, with a Bonferroni correction
over all pairs that have votes. Votes that follow any order thus give a cycle in under 5% of arenas.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Final

import numpy as np
import polars as pl

from leitai.rating.analysis.dataset import RatedVotes, encode_rated_votes
from leitai.rating.covariance import find_clusters
from leitai.rating.leaderboard import Leaderboard
from leitai.rating.scale import Z95, BoolArray, FloatArray, sum_by_index
from leitai.rating.solver import limit_blas_threads

MAX_CYCLES: Final = 20


@dataclass(frozen=True)
class Edge:
    """A pair of models in which `winner` has a win rate above 50% against `loser`."""

    winner: str
    loser: str
    votes: int
    win_rate: float
    clear: bool
    """Whether the win rate is significant at 95%, for this pair alone and with independent votes.
    """
    upset: bool
    """Whether the leaderboard ranks `loser` above `winner`."""
    backbone: bool
    """Whether the edge is in the reduced graph that is drawn: no model ranked between the two beats
    `loser` and loses to `winner`. An upset is included only if it is significant.
    """
    in_cycle: bool


@dataclass(frozen=True)
class Network:
    """The win graph, with an edge for each pair that has votes and a win rate other than 50%."""

    models: list[str]
    edges: list[Edge]
    cycles: list[list[str]]
    """Each model beats the next, and the last beats the first. The strongest upsets come first."""


def build_network(
    votes: pl.DataFrame, leaderboard: Leaderboard, models: Sequence[str] | None = None
) -> Network:
    """Build the win graph of `models`, or of all models on `leaderboard`, and find its cycles."""
    rated_votes = encode_rated_votes(
        votes, leaderboard, models, ("voter", "prompt_id", "prompt", "battle_id")
    )
    names = rated_votes.models
    signed_weight = rated_votes.total_weight * (2 * rated_votes.outcome - 1)
    net_wins = _sum_both_orders(rated_votes, signed_weight, -1)
    z_scores = net_wins / np.sqrt(
        _sum_both_orders(rated_votes, signed_weight**2 / rated_votes.count, 1).clip(1e-300)
    )
    count, total_weight = (
        _sum_both_orders(rated_votes, values, 1)
        for values in (rated_votes.count, rated_votes.total_weight)
    )
    critical_value = NormalDist().inv_cdf(1 - 0.05 / max(int(np.count_nonzero(count)), 2))
    cycle_edges = _find_cycle_edges(z_scores > critical_value)
    if cycle_edges.any():
        variance = _compute_clustered_variance(rated_votes, signed_weight, cycle_edges)
        is_robust = net_wins > critical_value * np.sqrt(variance)
        cycle_edges = _find_cycle_edges(cycle_edges & is_robust)
    cycles = _find_shortest_cycles(cycle_edges, z_scores)
    is_in_cycle = np.zeros_like(cycle_edges)
    for cycle in cycles:
        is_in_cycle[cycle, np.roll(cycle, -1)] = True

    is_edge, is_significant = z_scores > 1e-9, z_scores > Z95
    ordered_edges = np.triu(is_edge)
    is_backbone = (
        (ordered_edges & ~_square_adjacency_matrix(ordered_edges))
        | np.tril(is_significant)
        | is_in_cycle
    )
    winner, loser = edge_indices = np.nonzero(is_edge)
    columns = (
        count[edge_indices].astype(np.int64),
        (0.5 + net_wins[edge_indices] / total_weight[edge_indices] / 2).clip(max=1),
        is_significant[edge_indices],
        winner > loser,
        is_backbone[edge_indices],
        is_in_cycle[edge_indices],
    )
    edges = [
        Edge(names[i], names[j], *attributes)
        for i, j, *attributes in zip(
            *(column.tolist() for column in (*edge_indices, *columns)), strict=True
        )
    ]
    return Network(names, edges, [[names[index] for index in cycle] for cycle in cycles])


def _sum_both_orders(rated_votes: RatedVotes, values: FloatArray, sign: int) -> FloatArray:
    """Sum `values` by pair of models, multiplying those of the reversed pair by `sign`."""
    matrix = rated_votes.sum_by_ordered_pair(values)
    return matrix + sign * matrix.T


def _square_adjacency_matrix(edges: BoolArray) -> BoolArray:
    """Return the pairs of nodes that a path of exactly two `edges` connects."""
    adjacency = edges.astype(np.float32)
    with limit_blas_threads():
        return np.asarray(adjacency @ adjacency > 0)


def _find_cycle_edges(edges: BoolArray) -> BoolArray:
    """Return the `edges` that lie on a cycle."""
    reachable = edges
    while (
        np.tril(edges).any()
        and ((extended := reachable | _square_adjacency_matrix(reachable)) != reachable).any()
    ):
        reachable = extended
    return edges & reachable.T


def _compute_clustered_variance(
    rated_votes: RatedVotes, signed_weight: FloatArray, edges: BoolArray
) -> FloatArray:
    """Compute the null variance of the net wins on `edges` if each cluster's signs flip together.

    Each way of clustering the votes, by voter or by prompt, is tried, and the largest result is
    used.
    """
    n, is_on_edge = len(edges), (edges | edges.T)[rated_votes.a, rated_votes.b]
    a = rated_votes.a[is_on_edge]
    b = rated_votes.b[is_on_edge]
    count = rated_votes.count[is_on_edge]
    pair_keys = np.minimum(a, b).astype(np.int64) * n + np.maximum(a, b)
    signed_weight = np.where(a < b, signed_weight[is_on_edge], -signed_weight[is_on_edge])
    variance = np.zeros(n * n)
    for cluster_indices in find_clusters(rated_votes.table.filter(is_on_edge)).codes.values():
        is_unclustered, cluster_count = cluster_indices < 0, int(cluster_indices.max()) + 1
        cell_keys, cell_indices = np.unique(
            pair_keys[~is_unclustered] * cluster_count + cluster_indices[~is_unclustered],
            return_inverse=True,
        )
        cluster_variance = sum_by_index(
            cell_keys // cluster_count,
            sum_by_index(cell_indices, signed_weight[~is_unclustered], len(cell_keys)) ** 2,
            n * n,
        )
        cluster_variance += sum_by_index(
            pair_keys[is_unclustered],
            signed_weight[is_unclustered] ** 2 / count[is_unclustered],
            n * n,
        )
        variance = np.maximum(variance, cluster_variance)
    return variance.reshape(n, n) + variance.reshape(n, n).T


def _find_shortest_cycles(edges: BoolArray, z_scores: FloatArray) -> list[list[int]]:
    """Find the shortest cycle through each upset in `edges`, starting at its best-ranked model."""
    upsets = sorted(
        np.argwhere(np.tril(edges)).tolist(), key=lambda edge: -z_scores[edge[0], edge[1]]
    )
    cycles: dict[tuple[int, ...], None] = {}
    for winner, loser in upsets:
        frontiers = [np.arange(len(edges)) == loser]
        while not frontiers[-1][winner]:
            frontiers.append(edges[frontiers[-1]].any(axis=0))
        path = [winner]
        for frontier in reversed(frontiers[:-1]):
            path.insert(
                0, int(np.where(frontier & edges[:, path[0]], z_scores[:, path[0]], 0).argmax())
            )
        start_index = path.index(min(path))
        cycles[(*path[start_index:], *path[:start_index])] = None
        if len(cycles) == MAX_CYCLES:
            break
    return [list(cycle) for cycle in cycles]
