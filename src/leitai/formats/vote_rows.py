"""Validation of rows that hold one vote each, and their conversion to the vote table's schema."""

import math
from collections.abc import Mapping, Sequence

import polars as pl

from leitai.core.errors import InputError
from leitai.core.limits import MAX_STYLE_COUNT, VOTE_FIELD_RANGES, NumericRange
from leitai.core.prompt_identity import hash_file_prompt
from leitai.core.records import Doubt
from leitai.core.vote_table import STYLE_COLUMNS, VOTE_TABLE_SCHEMA, WINNER_DTYPE
from leitai.core.votes import HUMAN_SOURCE, WINNERS, ExclusionReason
from leitai.formats.cells import (
    TEXT_COLUMNS,
    get_distinct_values,
    join_turns,
    map_distinct_values,
    parse_booleans,
    parse_datetimes,
    parse_names,
    parse_numbers,
    parse_reasons,
    strip_to_null,
    to_categorical_column,
    to_string_column,
)
from leitai.formats.headers import normalize_header
from leitai.formats.table import RowBatch

ORDERS_DISAGREE: Doubt = "orders_disagree"
JUDGE_MODEL_PATTERN = (
    r"(?i)^([\w.-]+/)?((gpt|claude|gemini|gemma|llama|meta-llama|qwen|deepseek|mistral|mixtral"
    r"|glm|grok|prometheus)[a-z -]*\d|o\d(-|$))"
)
"""Matches well-known model names, to detect verdicts in a file that does not mark them."""

_RANGE_BY_COLUMN = {
    **{name: ranges.file for name, ranges in VOTE_FIELD_RANGES.items()},
    **dict.fromkeys(STYLE_COLUMNS, NumericRange(0, MAX_STYLE_COUNT)),
}
_WINNER_BY_ONE_HOT_COLUMN = {
    "winner_model_a": "model_a",
    "winner_model_b": "model_b",
    "winner_tie": "tie",
}
_LABELS_BY_WINNER = {
    "model_a": "a modela model1 1 left leftvote first awins aisbetter responsea answera",
    "model_b": "b modelb model2 2 right rightvote second bwins bisbetter responseb answerb",
    "tie": "tie tied draw equal same tievote tieinconsistent bothgood 平局",
    "both_bad": "bothbad tiebothbad bothbadvote botharebad neither",
}
_WINNER_BY_LABEL = {
    label: winner for winner, labels in _LABELS_BY_WINNER.items() for label in labels.split()
}
_WINNER_BY_SYMBOL = {"-": "tie", "=": "tie", "A=B": "tie", "A>B": "model_a", "B>A": "model_b"}


def build_vote_table(
    batch: RowBatch,
    column_mapping: Mapping[str, str],
    covariate_mapping: Mapping[str, str],
    *,
    decimal_mark: str | None,
    include_text: bool,
) -> pl.DataFrame:
    """Validate the rows of `batch`, and convert them to a vote table.

    `column_mapping` maps canonical names to source columns, and `covariate_mapping` does so for
    covariate names. Without `include_text`, the result has no prompts or responses.
    """
    name_columns = [
        column_mapping[name] for name in ("model_a", "model_b", "winner") if name in column_mapping
    ]
    batch = _encode_name_columns(batch, name_columns)
    cells = {name: batch.frame[column] for name, column in column_mapping.items()}
    votes = {
        side: _parse_model_names(batch, column_mapping[side]) for side in ("model_a", "model_b")
    }
    for name in _RANGE_BY_COLUMN:
        if name in cells:
            votes[name] = _parse_bounded_numbers(batch, name, column_mapping[name], decimal_mark)
    for name in ("voter", "prompt_id", "category", "language"):
        if name in cells:
            votes[name] = parse_names(cells[name])
    if "battle_id" in cells:
        votes["battle_id"] = strip_to_null(to_string_column(cells["battle_id"]))
    if "time" in cells:
        votes["time"] = parse_datetimes(batch, column_mapping["time"])
    votes |= (
        _parse_sources(cells)
        | _parse_doubts(cells)
        | _parse_exclusions(batch, column_mapping)
        | _parse_text_columns(cells, include_text)
    )
    votes["winner"] = _parse_winners(batch, column_mapping, votes)
    table = {name: votes[name] for name in (*VOTE_TABLE_SCHEMA, *STYLE_COLUMNS) if name in votes}
    for name, column in covariate_mapping.items():
        table[name] = parse_numbers(batch, column, decimal_mark)
        is_missing = _mask_excluded_rows(table[name].is_null(), votes)
        if cell := batch.find_invalid_cell(is_missing, column):
            raise InputError(
                "found {value}. A covariate needs a number in every row.",
                code="covariate_value_missing",
                value=cell.quoted_value,
            ).add_location(cell.location)
    return pl.DataFrame(table)


def _encode_name_columns(batch: RowBatch, columns: Sequence[str]) -> RowBatch:
    """Cast the string `columns` to categorical in parallel. This cast dominates the read time."""
    string_columns = [name for name in columns if batch.frame.schema[name] == pl.String]
    frame = batch.frame.with_columns(pl.selectors.by_name(string_columns).cast(pl.Categorical))
    return RowBatch(frame, batch.row_numbers, batch.origin)


def _mask_excluded_rows(mask: pl.Series, votes: Mapping[str, pl.Series]) -> pl.Series:
    """Return `mask` with the rows of excluded `votes` set to false."""
    return mask & votes["excluded"].is_null() if "excluded" in votes else mask


def _parse_model_names(batch: RowBatch, column: str) -> pl.Series:
    names = parse_names(batch.frame[column])
    if names.has_nulls() and (cell := batch.find_invalid_cell(names.is_null(), column)):
        raise InputError(
            "found {value}. Every vote needs both models' names.",
            code="vote_model_missing",
            value=cell.quoted_value,
        ).add_location(cell.location)
    return names


def _parse_bounded_numbers(
    batch: RowBatch, canonical_name: str, column: str, decimal_mark: str | None
) -> pl.Series:
    """Parse `column` of `batch` with the dtype and the range of `canonical_name`."""
    bounds = _RANGE_BY_COLUMN[canonical_name]
    dtype = VOTE_TABLE_SCHEMA.get(canonical_name, pl.Int32())
    values = parse_numbers(batch, column, decimal_mark, is_integer=dtype.is_integer())
    is_invalid = ~values.is_between(
        bounds.minimum,
        math.inf if bounds.maximum is None else bounds.maximum,
        closed="both" if bounds.includes_minimum else "right",
    )
    if dtype.is_integer():
        is_invalid |= values % 1 != 0
    if cell := batch.find_invalid_cell(is_invalid, column):
        error = _build_range_error(canonical_name, dtype, cell.quoted_value)
        raise error.add_location(cell.location)
    return values.cast(dtype)


def _build_range_error(canonical_name: str, dtype: pl.DataType, quoted_value: str) -> InputError:
    minimum, maximum, _ = _RANGE_BY_COLUMN[canonical_name]
    if maximum is None:
        return InputError(
            "found {value}. {name} must be {minimum:,} or more.",
            code="vote_number_below_minimum",
            value=quoted_value,
            name=canonical_name,
            minimum=minimum,
        )
    if dtype.is_integer():
        return InputError(
            "found {value}. {name} must be an integer from {minimum:,} to {maximum:,}.",
            code="vote_integer_out_of_range",
            value=quoted_value,
            name=canonical_name,
            minimum=minimum,
            maximum=maximum,
        )
    if canonical_name == "outcome":
        return InputError(
            "found {value}. Use side A's share of the win, from {minimum} to {maximum}.",
            code="vote_outcome_out_of_range",
            value=quoted_value,
            minimum=minimum,
            maximum=maximum,
        )
    return InputError(
        "found {value}. Use a probability above {minimum} and at most {maximum}.",
        code="vote_probability_out_of_range",
        value=quoted_value,
        minimum=minimum,
        maximum=maximum,
    )


def _parse_sources(cells: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
    """Parse the `source` and `judge` columns into `source` and `voter`.

    In Chatbot Arena's files, `judge` is a human voter. If it names a model, it is the source.
    """
    parsed_columns = {}
    if "source" in cells:
        parsed_columns["source"] = map_distinct_values(
            parse_names(cells["source"]),
            lambda names: names.str.replace(f"(?i)^{HUMAN_SOURCE}$", HUMAN_SOURCE),
        )
    if "judge" in cells:
        judges = parse_names(cells["judge"])
        models = map_distinct_values(judges, _extract_judge_models)
        if models.null_count() < len(models):
            sources = parsed_columns.get("source")
            parsed_columns["source"] = models if sources is None else sources.fill_null(models)
        if "voter" not in cells and models.has_nulls():
            parsed_columns["voter"] = judges.zip_with(models.is_null(), judges.clear(len(judges)))
    return parsed_columns


def _extract_judge_models(judges: pl.Series) -> pl.Series:
    """Return the model name in each of `judges`, or null if it does not name a model."""
    # MT-Bench writes a list of the model and the name of its rubric.
    first_list_items = judges.str.extract(r"""^\[["']([^"']+)["']""")
    return judges.zip_with(judges.str.contains(JUDGE_MODEL_PATTERN), first_list_items)


def _parse_doubts(cells: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
    """Parse `doubt` from its own column, and otherwise infer it from the winner labels."""
    doubts = _infer_doubts_from_labels(cells["winner"]) if "winner" in cells else None
    if "doubt" in cells:
        explicit_doubts = parse_reasons(cells["doubt"], "doubted")
        doubts = explicit_doubts if doubts is None else explicit_doubts.fill_null(doubts)
    return {} if doubts is None else {"doubt": doubts}


def _infer_doubts_from_labels(labels: pl.Series) -> pl.Series | None:
    """Return `ORDERS_DISAGREE` for each MT-Bench `tie (inconsistent)`, or None if there is none."""
    if labels.dtype == WINNER_DTYPE:
        return None
    labels = to_categorical_column(labels)
    inconsistent_labels = [
        label
        for label in get_distinct_values(labels)
        if normalize_header(label) == "tieinconsistent"
    ]
    if not (inconsistent_labels and (is_inconsistent := labels.is_in(inconsistent_labels)).any()):
        return None
    doubts = pl.Series([None, ORDERS_DISAGREE], dtype=pl.Categorical)
    return doubts.gather(is_inconsistent.cast(pl.UInt32))


def _parse_exclusions(batch: RowBatch, column_mapping: Mapping[str, str]) -> dict[str, pl.Series]:
    """Parse `excluded` from its own column, and otherwise from Chatbot Arena's `anony` flag."""
    reasons = None
    if "excluded" in column_mapping:
        reasons = parse_reasons(batch.frame[column_mapping["excluded"]], "excluded")
    if "anony" in column_mapping:
        is_blind = parse_booleans(batch, column_mapping["anony"]).cast(pl.UInt32)
        reason_by_flag = pl.Series([ExclusionReason.NOT_BLIND, None], dtype=pl.Categorical)
        flag_reasons = reason_by_flag.gather(is_blind)
        reasons = flag_reasons if reasons is None else reasons.fill_null(flag_reasons)
    return {} if reasons is None else {"excluded": reasons}


def _parse_text_columns(cells: Mapping[str, pl.Series], include_text: bool) -> dict[str, pl.Series]:
    """Parse the prompts and responses, and derive `prompt_id` if `cells` has no such column."""
    columns = {name: to_string_column(cells[name]) for name in TEXT_COLUMNS if name in cells}
    if "winner_model_a" in cells:
        columns = {name: join_turns(column) for name, column in columns.items()}
    if "prompt" in columns and "prompt_id" not in cells:
        # Confidence intervals cluster votes by prompt, even if the text is not included.
        prompts = strip_to_null(columns["prompt"])
        if prompts.str.contains(r"^\d+$").all():
            del columns["prompt"]
            columns["prompt_id"] = to_categorical_column(prompts)
        else:
            columns["prompt_id"] = _hash_prompts(prompts)
    return {name: column for name, column in columns.items() if include_text or name == "prompt_id"}


def _hash_prompts(prompts: pl.Series) -> pl.Series:
    """Return the id of each of `prompts`, hashing each distinct text once."""
    distinct_prompts = prompts.drop_nulls().unique()
    prompt_ids = pl.Series(list(map(hash_file_prompt, distinct_prompts)), dtype=pl.Categorical)
    return prompts.replace_strict(distinct_prompts, prompt_ids, default=None)


def _parse_winners(
    batch: RowBatch, column_mapping: Mapping[str, str], votes: Mapping[str, pl.Series]
) -> pl.Series:
    """Parse the winners from labels, from one-hot columns, or from the outcomes in `votes`."""
    if "winner" in column_mapping:
        column = column_mapping["winner"]
        winners = _parse_labelled_winners(batch, column, votes["model_a"], votes["model_b"])
    elif "winner_model_a" in column_mapping:
        return _parse_one_hot_winners(batch, column_mapping)
    else:
        column = column_mapping["outcome"]
        winners = pl.repeat(None, batch.frame.height, dtype=WINNER_DTYPE, eager=True)
    if winners.has_nulls() and "outcome" in votes:
        winners = winners.fill_null(
            _build_winner_column(votes["outcome"] > 0.5, votes["outcome"] < 0.5)
        )
    if winners.has_nulls():
        if cell := batch.find_invalid_cell(_mask_excluded_rows(winners.is_null(), votes), column):
            raise InputError(
                "found {value}. Every vote needs a result, or a reason in a column named excluded.",
                code="vote_result_missing",
                value=cell.quoted_value,
            ).add_location(cell.location)
        # `winner` is not nullable. These rows are excluded, so the placeholder is not rated.
        winners = winners.fill_null("tie")
    return winners


def _parse_labelled_winners(
    batch: RowBatch, column: str, model_a: pl.Series, model_b: pl.Series
) -> pl.Series:
    """Parse `column`, which holds labels or the winning models' names. An empty cell is null."""
    cells = batch.frame[column]
    if cells.dtype == WINNER_DTYPE:
        return cells
    cells = to_categorical_column(cells)
    winners_by_label = map_distinct_values(cells, _map_labels_to_winners)
    has_unknown_labels = winners_by_label.null_count() > cells.null_count()
    cells = parse_names(cells) if has_unknown_labels else cells
    is_a, is_b = (cells == model_a).fill_null(False), (cells == model_b).fill_null(False)
    is_model_name = is_a | is_b
    if has_unknown_labels and (
        cell := batch.find_invalid_cell(
            ~is_model_name & winners_by_label.is_null() & cells.is_not_null(), column
        )
    ):
        raise InputError(
            "found {value}. Use model_a, model_b, tie, both_bad, or the name of one of the row's "
            "two models.",
            code="vote_winner_unknown",
            value=cell.quoted_value,
        ).add_location(cell.location)
    if not is_model_name.any():
        return winners_by_label
    sides = pl.Series(["model_b", "model_a"], dtype=WINNER_DTYPE)
    winners_by_name = sides.gather(is_a.cast(pl.UInt32))
    # A model may be named `A` or `left`. The other rows then determine the interpretation.
    could_be_labels = not (is_model_name & winners_by_label.is_null()).any()
    could_be_names = not (~is_model_name & winners_by_label.is_in(["model_a", "model_b"])).any()
    if could_be_labels and (not could_be_names or cells.drop_nulls().is_in(WINNERS).all()):
        return winners_by_label
    if could_be_labels == could_be_names:
        is_conflicting = is_model_name & (winners_by_label != winners_by_name)
        if cell := batch.find_invalid_cell(is_conflicting, column):
            raise InputError(
                "found {value}, which is both a side and a model's name. Use model_a and model_b "
                "for the sides.",
                code="vote_winner_ambiguous",
                value=cell.quoted_value,
            ).add_location(cell.location)
    return winners_by_name.zip_with(is_model_name, winners_by_label)


def _parse_one_hot_winners(batch: RowBatch, column_mapping: Mapping[str, str]) -> pl.Series:
    """Parse the winners of Kaggle's layout, which has one boolean column for each result."""
    flags_by_winner = {
        winner: parse_booleans(batch, column_mapping[name]).fill_null(False)
        for name, winner in _WINNER_BY_ONE_HOT_COLUMN.items()
        if name in column_mapping
    }
    flag_counts = pl.DataFrame(flags_by_winner).sum_horizontal()
    if cell := batch.find_invalid_cell(flag_counts != 1, column_mapping["winner_model_a"]):
        raise InputError(
            "found {value}. Exactly one of {columns} must be 1.",
            code="vote_one_hot_invalid",
            value=cell.quoted_value,
            columns=list(_WINNER_BY_ONE_HOT_COLUMN),
        ).add_location(cell.location)
    return _build_winner_column(flags_by_winner["model_a"], flags_by_winner["model_b"])


def _build_winner_column(a_won: pl.Series, b_won: pl.Series) -> pl.Series:
    """Build the winners from the masks `a_won` and `b_won`. A row in neither is a tie."""
    indices = a_won.cast(pl.UInt32) + 2 * b_won.cast(pl.UInt32)
    return pl.Series(["tie", "model_a", "model_b"], dtype=WINNER_DTYPE).gather(indices)


def _map_labels_to_winners(labels: pl.Series) -> pl.Series:
    return pl.Series([_parse_winner_label(label.strip()) for label in labels], dtype=WINNER_DTYPE)


def _parse_winner_label(label: str) -> str | None:
    if label in _WINNER_BY_SYMBOL:
        return _WINNER_BY_SYMBOL[label]
    # Numbers are not normalized, since that would remove the sign and turn -1 into the label 1.
    return _WINNER_BY_LABEL.get(normalize_header(label) if label[:1].isalpha() else label)
