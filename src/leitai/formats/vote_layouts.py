"""Conversion of other tools' vote records to flat rows that hold one vote each."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from leitai.core.errors import InputError
from leitai.core.votes import ExclusionReason
from leitai.formats.cells import (
    TEXT_COLUMNS,
    TURN_SEPARATOR,
    extract_message_text,
    group_by_role,
    parse_json_cell,
)
from leitai.formats.table import Record, quote_value
from leitai.formats.vote_rows import ORDERS_DISAGREE

VoteRecord = dict[str, Any]

_WINNER_BY_FASTCHAT_TYPE = {
    "leftvote": "model_a",
    "rightvote": "model_b",
    "tievote": "tie",
    "bothbad_vote": "both_bad",
}
_WINNER_AND_WEIGHT_BY_ARENA_HARD_SCORE = {
    "A>>B": ("model_a", 3),
    "B<<A": ("model_a", 3),
    "A>B": ("model_a", 1),
    "B<A": ("model_a", 1),
    "A=B": ("tie", 1),
    "B=A": ("tie", 1),
    "B>A": ("model_b", 1),
    "A<B": ("model_b", 1),
    "B>>A": ("model_b", 3),
    "A<<B": ("model_b", 3),
}
_MT_BENCH_TEXT_PATTERNS = {
    "prompt": r"(?s)^\[User Question\]\n(.*?)\n\n\[The Start of ",
    "response_a": r"(?s)\[The Start of Assistant A's Answer\]\n(.*?)\n\[The End of Assistant A's",
    "response_b": r"(?s)\[The Start of Assistant B's Answer\]\n(.*?)\n\[The End of Assistant B's",
}


@dataclass(frozen=True)
class VoteLayout:
    """Another tool's vote format, which is detected by its `required_keys`."""

    name: str
    required_keys: frozenset[str]
    optional_columns: tuple[str, ...]
    """The columns that its votes may have in addition to the models and the winner."""
    parse_votes: Callable[[Record, str | None], Iterator[VoteRecord]]
    """Yields the votes in one record. The second argument is the name of the baseline."""
    is_chronological: bool = True
    """False if the tool lists the newest vote first."""


def _parse_mt_bench_votes(record: Record, _baseline: str | None) -> Iterator[VoteRecord]:
    """Yield one vote for the two games of a judgment. If they disagree, the vote is a tie."""
    game_winners = {record["g1_winner"], record["g2_winner"]}
    if unknown_winners := game_winners - {"model_1", "model_2", "tie", "error"}:
        raise InputError(
            "found the winner {value}. Use model_1, model_2, tie or error.",
            code="mt_bench_winner_unknown",
            value=quote_value(unknown_winners.pop()),
        )
    judge = parse_json_cell(record.get("judge"))
    vote = {
        "model_a": record["model_1"],
        "model_b": record["model_2"],
        "prompt_id": record.get("question_id"),
        "time": record.get("tstamp"),
        "source": (judge[0] if isinstance(judge, list) else judge) or "judge",
    }
    for column, pattern in _MT_BENCH_TEXT_PATTERNS.items():
        match = re.search(pattern, record.get("g1_user_prompt") or "")
        vote[column] = match and match[1]
    if "error" in game_winners:
        yield vote | {"excluded": ExclusionReason.JUDGE_FAILED}
    elif len(game_winners) == 1:
        yield vote | {"winner": game_winners.pop()}
    else:
        yield vote | {"winner": "tie", "doubt": ORDERS_DISAGREE}


def _parse_arena_hard_votes(record: Record, baseline: str | None) -> Iterator[VoteRecord]:
    """Yield one vote per game. The second game has the sides swapped."""
    baseline = record.get("baseline") or baseline
    if not baseline:
        raise InputError(
            "these Arena-Hard judgments do not name the baseline model. "
            "Specify it with --baseline.",
            code="arena_hard_baseline_missing",
        )
    sides = [(baseline, record["model"]), (record["model"], baseline)]
    games = [
        _WINNER_AND_WEIGHT_BY_ARENA_HARD_SCORE.get((game or {}).get("score") or "", (None, 1))
        for game in parse_json_cell(record["games"])
    ]
    same_side_won_both = [winner for winner, _ in games] in (["model_a"] * 2, ["model_b"] * 2)
    for (model_a, model_b), (winner, weight) in zip(sides, games, strict=False):
        yield {
            "model_a": model_a,
            "model_b": model_b,
            "winner": winner,
            "weight": weight,
            "prompt_id": record.get("uid", record.get("question_id")),
            "category": record.get("category"),
            "source": record.get("judge") or "judge",
            "excluded": None if winner else ExclusionReason.JUDGE_FAILED,
            "doubt": ORDERS_DISAGREE if same_side_won_both else None,
        }


def _parse_alpaca_eval_votes(record: Record, _baseline: str | None) -> Iterator[VoteRecord]:
    vote = {
        "model_a": record["generator_1"],
        "model_b": record["generator_2"],
        "category": record.get("dataset"),
        "source": record.get("annotator") or "judge",
        "prompt": record.get("instruction"),
        "response_a": record.get("output_1"),
        "response_b": record.get("output_2"),
    }
    preference = record["preference"]
    if str(preference).lower() in ("none", "nan", "", "-1", "-1.0"):
        yield vote | {"excluded": ExclusionReason.JUDGE_FAILED}
    elif re.fullmatch(r"1(\.\d*)?|[02](\.0*)?", str(preference).strip()):
        # Early versions of AlpacaEval write a tie as 0.
        yield vote | {"outcome": 2 - (float(preference) or 1.5)}
    else:
        raise InputError(
            "found the preference {value}. Use a number from 1 to 2.",
            code="alpaca_eval_preference_invalid",
            value=quote_value(preference),
        )


def _parse_fastchat_votes(record: Record, _baseline: str | None) -> Iterator[VoteRecord]:
    # A vote in a chat with one model has `state` instead of `states`, and compares nothing.
    if record["type"] not in _WINNER_BY_FASTCHAT_TYPE or "states" not in record:
        return
    displayed_name = re.sub(r"^[#\s]+", "", record["models"][0] or "").strip()
    vote = {
        "winner": _WINNER_BY_FASTCHAT_TYPE[record["type"]],
        "time": record.get("tstamp"),
        "excluded": None if displayed_name in ("", "Model A") else ExclusionReason.NOT_BLIND,
    }
    chat_by_side = {}
    for side, state in zip("ab", record["states"], strict=True):
        texts = [
            extract_message_text(text) for _, text in state["messages"][state.get("offset", 0) :]
        ]
        vote[f"model_{side}"] = state["model_name"]
        chat_by_side[side] = texts[::2], texts[1::2]
    yield vote | _build_text_fields(chat_by_side)


def _parse_open_webui_votes(record: Record, _baseline: str | None) -> Iterator[VoteRecord]:
    data = parse_json_cell(record["data"]) or {}
    if data.get("rating") in (None, "", 0, "0"):
        return
    for opponent in data.get("sibling_model_ids") or ():
        winner = {"1": "model_a", "-1": "model_b"}.get(str(data["rating"]))
        if winner is None:
            raise InputError(
                "found the rating {value}. Use 1 or -1.",
                code="open_webui_rating_invalid",
                value=quote_value(data["rating"]),
            )
        yield {
            "model_a": data["model_id"],
            "model_b": opponent,
            "winner": winner,
            "voter": record["user_id"],
            "category": next(iter(data.get("tags") or ()), None),
            "time": record.get("created_at"),
        }


def _parse_llmbar_votes(record: Record, _baseline: str | None) -> Iterator[VoteRecord]:
    """Yield one vote with the side names as the models, since LLMBar does not name the models."""
    yield {
        "model_a": "output_1",
        "model_b": "output_2",
        "winner": record["label"],
        "prompt": record["input"],
        "response_a": record["output_1"],
        "response_b": record["output_2"],
    }


def extract_conversation_texts(record: Record) -> VoteRecord:
    """Extract the prompt and responses from the two conversations of a Chatbot Arena `record`."""
    # MT-Bench has a human vote for each turn, and every record holds the whole conversation.
    turn = str(record.get("turn"))
    turn_count = (int(turn) or None) if turn.isdecimal() else None
    chat_by_side = {}
    for side in "ab":
        if messages := record.get(f"conversation_{side}"):
            texts_by_role = group_by_role(messages)
            chat_by_side[side] = (
                texts_by_role["user"][:turn_count],
                texts_by_role["assistant"][:turn_count],
            )
    return _build_text_fields(chat_by_side)


def _build_text_fields(chat_by_side: Mapping[str, tuple[list[str], list[str]]]) -> VoteRecord:
    """Build the text fields from each side's user turns and replies.

    The result has a `prompt` only if both sides have the same user turns.
    """
    texts = {
        f"response_{side}": TURN_SEPARATOR.join(replies)
        for side, (_, replies) in chat_by_side.items()
    }
    prompts = {TURN_SEPARATOR.join(turns) for turns, _ in chat_by_side.values()}
    return texts | {"prompt": prompts.pop()} if len(prompts) == 1 else texts


VOTE_LAYOUTS = (
    VoteLayout(
        "MT-Bench judgment",
        frozenset({"g1_winner", "g2_winner"}),
        ("prompt_id", "time", "source", "excluded", "doubt", *TEXT_COLUMNS),
        _parse_mt_bench_votes,
    ),
    VoteLayout(
        "Arena-Hard judgment",
        frozenset({"games", "model"}),
        ("weight", "prompt_id", "category", "source", "excluded", "doubt"),
        _parse_arena_hard_votes,
    ),
    VoteLayout(
        "AlpacaEval annotation",
        frozenset({"generator_1", "generator_2", "preference"}),
        ("outcome", "category", "source", "excluded", *TEXT_COLUMNS),
        _parse_alpaca_eval_votes,
    ),
    VoteLayout(
        "Open WebUI feedback",
        frozenset({"data", "user_id"}),
        ("voter", "category", "time"),
        _parse_open_webui_votes,
        is_chronological=False,
    ),
    VoteLayout(
        "LLMBar pair",
        frozenset({"input", "output_1", "output_2", "label"}),
        TEXT_COLUMNS,
        _parse_llmbar_votes,
    ),
    VoteLayout(
        "FastChat log",
        frozenset({"type", "tstamp"}),
        ("time", "excluded", *TEXT_COLUMNS),
        _parse_fastchat_votes,
    ),
)
