"""What the HTTP API gives, as `leitai.Client` hands it on. The server may add further keys."""

from typing import Literal, TypedDict

from leitai.core.votes import Winner


class Standing(TypedDict):
    """One model's line of a leaderboard."""

    model: str
    rating: float
    lower: float
    upper: float
    rank: int
    rank_best: int
    rank_worst: int
    provisional: bool
    group: int
    votes: int
    wins: int
    losses: int
    ties: int
    both_bad: int
    win_rate: float | None
    scores: dict[str, float]


class LeaderboardResponse(TypedDict):
    """A leaderboard, best model first."""

    method: str
    source: str
    votes: int
    excluded: dict[str, int]
    notes: list[str]
    models: list[Standing]


class AnswerDelta(TypedDict):
    """A piece of one side's answer."""

    side: Literal["a", "b"]
    text: str


class VoteResult(TypedDict):
    """What a voter learns by voting."""

    model_a: str
    model_b: str
    winner: Winner
    excluded: str | None


class VoteReceipt(TypedDict):
    """`repeated` votes had an `id` that was already stored."""

    added: int
    repeated: int


class Task(TypedDict):
    """One evaluation. `winner` speaks of the models as they were named."""

    id: str
    status: Literal["queued", "running", "awaiting_review", "done", "failed"]
    winner: Winner | None
    source: str | None
    reason: str | None
    confidence: float | None
    swapped: bool | None
    battle_id: str | None
    error: str | None


class Run(TypedDict):
    """A run's progress, tokens and cost."""

    id: str
    status: Literal["running", "done", "failed", "stopped", "cancelled", "interrupted"]
    judge: str
    judge_version: str
    prompt_set: str | None
    prompt_hash: str
    prompts: int
    models: list[str]
    baseline: str | None
    schedule: str | None
    notes: list[str]
    battles: int
    judged: int
    failed: int
    calls: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    error: str | None
    created: str
    finished: str | None


class RunEstimate(TypedDict):
    """What a run would take."""

    battles: int
    new_battles: int
    answer_calls: int
    judge_calls: int
    calls: int
    tokens: int
    cost: float | None
    notes: list[str]


class FailureRate(TypedDict):
    """Of one kind of tricky prompt or, with no `kind`, of all."""

    kind: str | None
    graded: int
    failed: int
    rate: float


class Failure(TypedDict):
    """An answer that did not do what its prompt expects."""

    kind: str
    prompt: str
    expectation: str
    answer: str
    reason: str


class ModelFailures(TypedDict):
    """One judge's grades of one model."""

    model: str
    judge: str
    overall: FailureRate
    kinds: list[FailureRate]
    failures: list[Failure]
