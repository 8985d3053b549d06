"""The data of the dashboard's and the report's charts, from a vote table and its leaderboard.

Each result is a frozen dataclass of plain values, which `dataclasses.asdict` or pydantic converts
to JSON. Counts are unweighted and win rates are weighted, as on the leaderboard.
"""

from leitai.rating.analysis.comparisons import (
    CategoryRates,
    HeadToHead,
    Offer,
    compute_category_rates,
    compute_head_to_head,
    compute_pareto_frontier,
)
from leitai.rating.analysis.dataset import VoteFilter, filter_rated_votes
from leitai.rating.analysis.network import Edge, Network, build_network
from leitai.rating.analysis.timeline import Timeline, compute_timeline

__all__ = [
    "CategoryRates",
    "Edge",
    "HeadToHead",
    "Network",
    "Offer",
    "Timeline",
    "VoteFilter",
    "build_network",
    "compute_category_rates",
    "compute_head_to_head",
    "compute_pareto_frontier",
    "compute_timeline",
    "filter_rated_votes",
]
