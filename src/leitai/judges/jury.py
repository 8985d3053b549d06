"""The judge that combines the verdicts of several judges by majority."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Final

from pydantic import Field

from leitai.config.section import Section
from leitai.core.digest import digest
from leitai.core.errors import ConfigError
from leitai.core.records import Answer, Doubt, Prompt, Verdict
from leitai.core.votes import Winner
from leitai.judges.base import Ask, Declaration, gather_all

REVISION: Final = 1
"""Increment this with any change to how verdicts are tallied."""


class JurySettings(Section):
    """A `[judges.NAME]` table whose `kind` is `jury`."""

    judges: Annotated[list[str], Field(min_length=2)]


class Jury:
    """Decides by majority. An inconclusive verdict abstains, and the quorum is half the judges."""

    def __init__(self, declaration: Declaration) -> None:
        names = declaration.settings(JurySettings).judges
        self._judge_by_name = {name: declaration.load(name) for name in sorted(names)}
        if len(self._judge_by_name) < len(names):
            raise ConfigError(
                "judges.{name}.judges: the list has a duplicate. Name each judge only once.",
                code="jury_duplicate_judge",
                name=declaration.name,
            )
        self.calls = [model for judge in self._judge_by_name.values() for model in judge.calls]
        self.version = digest(
            "jury", REVISION, sorted(judge.version for judge in self._judge_by_name.values())
        )

    async def compare(self, prompt: Prompt, a: Answer, b: Answer, ask: Ask) -> Verdict:
        """Return the majority verdict, with the reason and the scores of every judge."""
        verdicts = await gather_all(
            *(judge.compare(prompt, a, b, ask) for judge in self._judge_by_name.values())
        )
        winner, confidence, doubt = _tally_verdicts(verdicts)
        reason = "\n\n".join(
            f"{name} ({verdict.doubt or verdict.winner}): {verdict.reason}"
            for name, verdict in zip(self._judge_by_name, verdicts, strict=True)
        )
        scores_a = _merge_scores(verdict.scores_a for verdict in verdicts)
        scores_b = _merge_scores(verdict.scores_b for verdict in verdicts)
        return Verdict(winner, reason, confidence, doubt, scores_a, scores_b)

    async def score(self, prompt: Prompt, answer: Answer) -> Mapping[str, float]:
        """Return the metrics of `answer` from all judges."""
        return _merge_scores(
            await gather_all(
                *(judge.score(prompt, answer) for judge in self._judge_by_name.values())
            )
        )


def _tally_verdicts(verdicts: Sequence[Verdict]) -> tuple[Winner | None, float, Doubt | None]:
    """Return the winner, confidence and doubt of the majority of `verdicts`."""
    conclusive_verdicts = [verdict for verdict in verdicts if verdict.winner and not verdict.doubt]
    missing_count = sum(verdict.winner is None for verdict in verdicts)
    # A missing verdict is not an abstention: the majority must hold whatever it would have been.
    voter_count = len(conclusive_verdicts) + missing_count
    if 2 * len(conclusive_verdicts) >= len(verdicts):
        for outcome_winners in (("model_a",), ("model_b",), ("tie", "both_bad")):
            agreeing_verdicts = [
                verdict for verdict in conclusive_verdicts if verdict.winner in outcome_winners
            ]
            if 2 * len(agreeing_verdicts) > voter_count:
                count_by_winner = Counter(verdict.winner for verdict in agreeing_verdicts)
                confidence = sum(verdict.confidence for verdict in agreeing_verdicts) / len(
                    verdicts
                )
                return (
                    max(outcome_winners, key=lambda winner: count_by_winner[winner]),
                    confidence,
                    None,
                )
    if missing_count:
        return None, 0.0, "unreadable"
    doubts = {verdict.doubt for verdict in verdicts}
    return "tie", 0.0, (len(doubts) == 1 and doubts.pop()) or "jury_split"


def _merge_scores(score_maps: Iterable[Mapping[str, float]]) -> dict[str, float]:
    return {name: value for scores in score_maps for name, value in scores.items()}
