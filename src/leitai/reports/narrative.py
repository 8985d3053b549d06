"""The prose of a report: its conclusion, its findings and the description of its method."""

from collections.abc import Iterator, Sequence
from typing import Final

from leitai.core.votes import HUMAN_SOURCE
from leitai.rating.advice import MAX_LISTED_NAMES
from leitai.rating.leaderboard import Leaderboard, Standing
from leitai.rating.options import RankOptions
from leitai.rating.scale import MIN_ESTABLISHED_VOTES, Z95
from leitai.rating.selection import ASSISTED

_DESCRIPTION_BY_METHOD: Final = {
    "bt": "The ratings are a Bradley-Terry fit to all votes, so the order of the votes does not "
    "matter. A tie, or a vote that both answers are bad, counts as half a win.",
    "davidson": "The ratings are a Davidson fit to all votes, in which a tie is a third outcome. "
    "Rating differences describe the votes that have a winner.",
    "elo": "The ratings are online Elo: each vote updates them, so they depend on the order of the "
    "votes.",
}
_DESCRIPTION_BY_SOURCE: Final = {
    HUMAN_SOURCE: "The ratings are based on human votes.",
    ASSISTED: "The ratings estimate human preference. A judge's verdicts make them more precise "
    "only as far as they agree with the human votes. Counts and charts show only human votes.",
}


def format_conclusion(leaderboard: Leaderboard) -> str:
    """State which model is rated highest, and whether it leads every other significantly."""
    standings = _list_comparable_standings(leaderboard)
    if len(standings) < 2:
        return (
            "There are too few votes to say which model is best: "
            f"a rating is provisional until it has {MIN_ESTABLISHED_VOTES} votes."
        )
    leader, *rivals = (standing.model for standing in standings)
    difference_by_rival = {rival: leaderboard.difference(leader, rival) for rival in rivals}
    scope = f"of the {len(standings):,} models"
    if len(standings) < len(leaderboard.models):
        scope += " that can be compared"
    if leaderboard.source not in (HUMAN_SOURCE, ASSISTED):
        scope += f" by the judge {leaderboard.source}"
    close_rivals = [
        rival
        for rival, (gap, standard_error) in difference_by_rival.items()
        if gap <= Z95 * standard_error
    ]
    if close_rivals:
        return (
            f"There is no clear winner. {leader} is rated highest {scope}, but its lead over "
            f"{_format_name_list(close_rivals)} is not statistically significant."
        )
    return f"{leader} is rated best {scope}: it is ahead of every other at 95% confidence."


def format_findings(leaderboard: Leaderboard) -> Iterator[str]:
    """Yield paragraphs on the size of the lead, the effect of style, and the stopping advice."""
    standings = _list_comparable_standings(leaderboard)
    if len(standings) >= 2:
        leader, runner_up = standings[0].model, standings[1].model
        gap, standard_error = leaderboard.difference(leader, runner_up)
        probabilities = leaderboard.predict(leader, runner_up)
        yield (
            f"{leader} leads {runner_up} by {gap:.0f} ± {Z95 * standard_error:.0f} points (95% "
            "interval). Its expected win rate against that model is "
            f"{probabilities['win'] + probabilities['tie'] / 2:.0%}, counting a tie as half a win."
        )
        controlled_ratings = {
            standing.model: standing.controlled_rating
            for standing in standings
            if standing.controlled_rating is not None
        }
        if leader in controlled_ratings:
            best = max(controlled_ratings, key=controlled_ratings.__getitem__)
            result = "is still rated highest" if best == leader else "is rated highest instead"
            yield f"After controlling for the length and formatting of answers, {best} {result}."
    yield from leaderboard.advice.sentences


def describe_method(leaderboard: Leaderboard, options: RankOptions) -> Iterator[str]:
    """Yield the paragraphs that a reader needs to interpret or reproduce `leaderboard`."""
    source = _DESCRIPTION_BY_SOURCE.get(
        leaderboard.source,
        f"The ratings are based on the verdicts of the judge {leaderboard.source}, not on human "
        "votes.",
    )
    if options.category is not None:
        source += f" Only the category {options.category} is rated."
    yield f"{source} {_DESCRIPTION_BY_METHOD[leaderboard.method]}"

    scale = [
        "A lead of 100 points means a win rate of about 64%, and 400 points mean odds of 10 to 1."
    ]
    if options.anchors:
        anchors = ", ".join(f"{model} at {rating:g}" for model, rating in options.anchors.items())
        scale.append(f"The scale is anchored with {anchors}.")
    elif leaderboard.method != "elo":
        scale.append("The mean rating is 1000.")
    if leaderboard.control:
        scale.append(f"The ratings control for {' and '.join(leaderboard.control)}.")
    scale.append(f"A model with fewer than {MIN_ESTABLISHED_VOTES} votes is provisional.")
    yield " ".join(scale)

    interval_method = "the observed variation in the votes (the sandwich estimator)"
    if options.intervals == "bootstrap":
        interval_method = f"a bootstrap of {options.rounds:,} rounds, with seed {options.seed}"
    baseline = f", and include only battles against {options.baseline}" if options.baseline else ""
    yield (
        f"The 95% intervals are computed from {interval_method}. A rank range contains the ranks "
        "that pairwise tests do not rule out. Two models can differ significantly even if their "
        f"intervals overlap. Win rates count a tie as half a win{baseline}. Unlike ratings, they "
        "depend on the opponents."
    )


def _list_comparable_standings(leaderboard: Leaderboard) -> list[Standing]:
    """List the models of the largest connected group that are not provisional."""
    return [
        standing for standing in leaderboard if standing.group == 1 and not standing.provisional
    ]


def _format_name_list(names: Sequence[str]) -> str:
    """Join `names` as "a, b and c", or as "a, b, c and 4 more" beyond `MAX_LISTED_NAMES`."""
    omitted_count = len(names) - MAX_LISTED_NAMES
    if omitted_count > 0:
        names = [*names[:MAX_LISTED_NAMES], f"{omitted_count:,} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
