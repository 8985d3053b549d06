"""Compute a leaderboard from a vote table. The command line, library and server all call this."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Final

import numpy as np
import polars as pl

from leitai.core.errors import InputError
from leitai.core.votes import HUMAN_SOURCE
from leitai.rating.advice import build_advice, compute_leader_sensitivity
from leitai.rating.assist.estimator import fit_assisted_ratings
from leitai.rating.elo import Elo
from leitai.rating.estimation import fit_votes
from leitai.rating.leaderboard import Leaderboard
from leitai.rating.options import RankOptions
from leitai.rating.scale import MIN_ESTABLISHED_VOTES
from leitai.rating.screening import build_screening_note, exclude_flagged_voters, screen_voters
from leitai.rating.selection import (
    VoteSource,
    drop_excluded_votes,
    filter_by_category,
    filter_by_source,
    list_sources,
    select_source,
    split_by_category,
    validate_option_names,
)
from leitai.rating.standings import build_leaderboard, compute_model_records
from leitai.rating.style import add_style_counts, has_style_counts

_DEFAULT_OPTIONS: Final = RankOptions()


def rank_votes(
    votes: pl.DataFrame,
    options: RankOptions = _DEFAULT_OPTIONS,
    *,
    models: Sequence[str] = (),
    scores: Mapping[str, Mapping[str, float]] | None = None,
    elo: Elo | None = None,
) -> Leaderboard:
    """Compute the leaderboard of the vote table `votes`.

    `models` are listed even without votes, and `scores` are reported beside the ratings. `elo` is a
    state that already includes exactly the votes to be rated, which avoids replaying them.
    """
    validate_option_names(votes, options, models)
    source = select_source(votes, options.judge, assisted=options.method != "elo")
    votes = add_style_counts(source.votes)
    if {"style", "length"} & set(options.control) and len(votes) and not has_style_counts(votes):
        raise InputError(
            "Controlling for style or length requires the answer text. Add the columns response_a "
            "and response_b to the votes.",
            code="style_control_requires_answers",
        )
    if options.screen:
        suspicion_by_voter = screen_voters(votes)
        votes = exclude_flagged_voters(votes, suspicion_by_voter)
        if suspicion_by_voter:
            elo = None  # The state includes the votes that were just excluded.
        screening_note = build_screening_note(votes, len(suspicion_by_voter))
        source = replace(source, notes=(*source.notes, screening_note))
    if options.category is not None:
        votes = filter_by_category(votes, options.category)
    leaderboard = _rank_source(replace(source, votes=votes), options, models, scores, elo)
    if options.by is None:
        return leaderboard
    category_options = replace(options, category_weights={})
    categories = {
        name: _rank_source(replace(source, votes=category_votes, notes=()), category_options)
        for name, category_votes in split_by_category(votes).items()
    }
    return replace(leaderboard, categories=categories)


def _rank_source(
    source: VoteSource,
    options: RankOptions,
    models: Sequence[str] = (),
    scores: Mapping[str, Mapping[str, float]] | None = None,
    elo: Elo | None = None,
) -> Leaderboard:
    """Compute one leaderboard, without categories, from the votes of `source`."""
    votes, excluded = drop_excluded_votes(source.votes, options.category_weights)
    if source.assisted:
        # A category may have only human votes or only verdicts, so the source is selected again.
        sources = list_sources(votes)
        judge = None if HUMAN_SOURCE in sources or len(sources) == 1 else HUMAN_SOURCE
        source = select_source(votes, judge, assisted=True)
        votes = source.votes
    style_options = None
    if (
        options.method != "elo"
        and not (options.control or options.covariates)
        and has_style_counts(filter_by_source(votes, HUMAN_SOURCE) if source.assisted else votes)
    ):
        style_options = replace(options, control=("style",), intervals="closed")

    assistance = leader_sensitivity = None
    if source.assisted:
        fit, records, assistance = fit_assisted_ratings(votes, options)
        controlled_fit = fit_assisted_ratings(votes, style_options)[0] if style_options else None
    else:
        fit, encoded_votes = fit_votes(votes, options, elo)
        records = compute_model_records(encoded_votes, options.baseline)
        controlled_fit = fit_votes(votes, style_options)[0] if style_options else None
        is_established = np.array(
            [record.votes >= MIN_ESTABLISHED_VOTES for record in records.values()], bool
        )
        leader_sensitivity = compute_leader_sensitivity(fit, encoded_votes, is_established)
    leaderboard = build_leaderboard(
        replace(fit, notes=source.notes + fit.notes),
        records,
        options,
        source=source.name,
        excluded=excluded,
        models=models,
        scores=scores,
        controlled=controlled_fit,
    )
    effective_vote_count = leaderboard.votes + (assistance.worth if assistance else 0)
    advice = build_advice(
        leaderboard.models,
        leaderboard.covariance,
        effective_vote_count,
        leader_sensitivity,
        fit.clustered,
    )
    return replace(leaderboard, assist=assistance, advice=advice)
