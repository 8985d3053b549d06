"""Response types for battles, shared by live battles, review and analytics."""

from dataclasses import dataclass

from leitai.core.records import Answer, Prompt
from leitai.core.votes import Winner
from leitai.store.conversations import ConversationStatus


@dataclass(frozen=True)
class Reveal:
    """The result of a vote: the model names, the winner, and the exclusion reason if any."""

    model_a: str
    model_b: str
    winner: Winner
    excluded: str | None


@dataclass(frozen=True)
class ReplyView:
    """One reply. `thinking` is null until the vote, because its presence could identify a model."""

    text: str
    thinking: str | None
    cut_off: bool


@dataclass(frozen=True)
class TurnView:
    """One turn. Its replies are null while they are being generated, or if generation failed."""

    prompt: str
    a: ReplyView | None
    b: ReplyView | None


@dataclass(frozen=True)
class BattleView:
    """A live battle. `winner`, `model_a`, `model_b` and `excluded` are null until the vote."""

    id: str
    status: ConversationStatus
    turns: list[TurnView]
    stopped: bool
    regenerated: bool
    winner: Winner | None
    model_a: str | None
    model_b: str | None
    excluded: str | None


def build_turn_views(
    prompt: Prompt, answer_a: Answer, answer_b: Answer, *, voted: bool
) -> list[TurnView]:
    """Pair each turn of `prompt` with both replies. Thinking is included only if `voted`."""
    return [
        TurnView(
            text, build_reply_view(answer_a, index, voted), build_reply_view(answer_b, index, voted)
        )
        for index, text in enumerate(prompt.turns)
    ]


def build_reply_view(answer: Answer, turn_index: int, voted: bool) -> ReplyView | None:
    """Return the reply of `answer` at `turn_index`, if any, with its thinking only if `voted`."""
    if turn_index >= len(answer.replies):
        return None
    reply = answer.replies[turn_index]
    thinking = reply.thinking if voted and reply.thinking else None
    return ReplyView(reply.text, thinking, reply.finish_reason in ("length", "cut"))
