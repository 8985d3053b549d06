"""The fixed values in a vote: its winner, source, voter role and exclusion reason."""

from typing import Final, Literal, get_args

Winner = Literal["model_a", "model_b", "tie", "both_bad"]
WINNERS: Final[tuple[Winner, ...]] = get_args(Winner)

HUMAN_SOURCE: Final = "human"
"""The `source` of a vote that a person cast. Any other source is a judge's name."""

Role = Literal["voter", "expert", "admin"]
ROLES: Final[tuple[Role, ...]] = get_args(Role)
"""In ascending order: each role has the permissions of the roles before it."""


class ExclusionReason:
    """The values that Leitai writes to a vote's `excluded` column. A file may bring others.

    The values are stored in the vote log, so they must never change. They are plain strings, since
    Polars gives a `StrEnum` member its own dtype, which a categorical column rejects.
    """

    ADMIN: Final = "admin"
    IDENTITY_REVEALED: Final = "identity_revealed"
    JUDGE_FAILED: Final = "judge_failed"
    NOT_AN_EXPERT: Final = "not_an_expert"
    NOT_BLIND: Final = "not_blind"
    ONE_SIDED: Final = "one_sided"
    PUSHES_MODEL: Final = "pushes_model"
    REGENERATED: Final = "regenerated"
    REPEATED_PROMPT: Final = "repeated_prompt"
    SELF_BATTLE: Final = "self_battle"
    SUPERSEDED: Final = "superseded"
    TOO_FAST: Final = "too_fast"
    UNCONFIRMED: Final = "unconfirmed"
    UNDOABLE: Final = "undoable"
    UNDONE: Final = "undone"
    WITHDRAWN: Final = "withdrawn"
    ZERO_WEIGHT: Final = "zero_weight"
