"""Selects the judged battles that experts review, and records their selection probabilities.

Each battle gets one uniform random number, derived from its id, and is queued once its selection
probability exceeds that number. The probability is the maximum that any verdict or setting has
given the battle. It therefore never decreases, and it remains the true inclusion probability for
any number and order of verdicts.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from leitai.config.schema import ReviewConfig
from leitai.core.records import Verdict
from leitai.runtime.catalog import Catalog, StoredArena
from leitai.runtime.datastore import Transaction
from leitai.store.assignments import list_submitted_reviews
from leitai.store.battles import Battle
from leitai.store.review import (
    ReviewItem,
    list_verdict_summaries,
    load_review_items,
    lock_review_queue,
    upsert_review_items,
)
from leitai.store.vote_log import Amendment, append_amendments


@dataclass(frozen=True)
class ReviewCandidate:
    """A battle between two model versions, with the selection probability from one verdict."""

    battle_id: str
    version_ids: Sequence[int]
    selection_probability: float


def build_review_candidate(
    review_config: ReviewConfig, battle: Battle, verdict: Verdict | None
) -> ReviewCandidate:
    """Return the candidate for `battle` and its new `verdict`. With none, it is always selected."""
    probability = 1.0
    if verdict:
        probability = _compute_selection_probability(
            review_config, verdict.doubt, verdict.confidence, battle.prompt.categories
        )
    return ReviewCandidate(battle.id, [side.version_id for side in battle.sides], probability)


def find_changed_review_candidates(
    transaction: Transaction, arena: StoredArena
) -> list[ReviewCandidate]:
    """Return the judged battles whose item the current settings and categories add or change."""
    review_config = arena.settings.review
    candidates = [
        ReviewCandidate(
            verdict.battle_id,
            (verdict.version_id_a, verdict.version_id_b),
            _compute_selection_probability(
                review_config, verdict.doubt, verdict.confidence, verdict.categories or ()
            ),
        )
        for verdict in list_verdict_summaries(transaction.connection, arena.id)
    ]
    changed_items = _compute_changed_review_items(transaction, arena, candidates)
    return [candidate for candidate in candidates if candidate.battle_id in changed_items]


def enqueue_review_candidates(
    transaction: Transaction, arena: StoredArena, candidates: Iterable[ReviewCandidate]
) -> None:
    """Queue the selected `candidates`, and amend their earlier reviews with the new probability."""
    connection = transaction.connection
    lock_review_queue(connection, arena.id)
    changed_items = _compute_changed_review_items(transaction, arena, candidates)
    upsert_review_items(connection, changed_items.values())
    amendments = [
        Amendment(
            repr(changed_items[review.battle_id].selection_probability),
            "selected again",
            transaction.now,
            review.position,
            field="selection_probability",
        )
        for review in list_submitted_reviews(connection, changed_items)
    ]
    if amendments:
        append_amendments(connection, arena.id, amendments)


def _compute_selection_probability(
    review_config: ReviewConfig, doubt: str | None, confidence: float, categories: Sequence[str]
) -> float:
    """Return 1 for an uncertain verdict or a critical category, and `share` otherwise."""
    is_uncertain = doubt is not None or confidence < review_config.unsure_below
    return 1.0 if is_uncertain or review_config.is_critical(categories) else review_config.share


def _compute_changed_review_items(
    transaction: Transaction, arena: StoredArena, candidates: Iterable[ReviewCandidate]
) -> dict[str, ReviewItem]:
    """Return the review items that `candidates` add or change, by battle id."""
    catalog = transaction.catalog
    # Of several candidates for one battle, the one with the highest probability is kept.
    candidate_by_battle_id = {
        candidate.battle_id: candidate
        for candidate in sorted(candidates, key=lambda candidate: candidate.selection_probability)
    }
    item_by_battle_id = {
        item.battle_id: item
        for item in load_review_items(transaction.connection, candidate_by_battle_id)
    }
    changed_items = {}
    for battle_id, candidate in candidate_by_battle_id.items():
        if item := item_by_battle_id.get(battle_id):
            stored_probability = item.selection_probability
            required_count = item.required_review_count
            remaining_count = item.remaining_review_count
        elif _hash_to_unit_interval(catalog, "review", battle_id) < candidate.selection_probability:
            stored_probability, required_count, remaining_count = 0, 0, 0
        else:
            continue
        needs_second_opinion = (
            _hash_to_unit_interval(catalog, "twice", battle_id)
            < arena.settings.review.second_opinions
        )
        added_count = max(1 + needs_second_opinion - required_count, 0)
        if added_count or candidate.selection_probability > stored_probability:
            changed_items[battle_id] = ReviewItem(
                battle_id=battle_id,
                arena_id=arena.id,
                min_version_id=min(candidate.version_ids),
                max_version_id=max(candidate.version_ids),
                selection_probability=max(stored_probability, candidate.selection_probability),
                sort_key=_hash_to_unit_interval(catalog, "place", battle_id),
                required_review_count=required_count + added_count,
                remaining_review_count=remaining_count + added_count,
            )
    return changed_items


def _hash_to_unit_interval(catalog: Catalog, seed: str, battle_id: str) -> float:
    """Return a uniform number in [0, 1) from the site's keyed hash of `seed` and `battle_id`.

    Changing a `seed` would select the battles of an existing store a second time.
    """
    return int(catalog.compute_pseudonym(f"{seed} {battle_id}")[:13], 16) / 16**13
