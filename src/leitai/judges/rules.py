"""The judge that checks each answer against the prompt's rules, or against its reference."""

import asyncio
import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from statistics import fmean
from string import ascii_uppercase
from typing import Any, Final, NoReturn

import jsonschema_rs
import regex

from leitai.config.section import Section
from leitai.core.digest import digest
from leitai.core.errors import InputError
from leitai.core.records import Answer, Prompt, Rule
from leitai.judges.base import Declaration, get_visible_texts
from leitai.judges.degenerate_output import detect_degenerate_output
from leitai.judges.extraction.choices import extract_choice, extract_options
from leitai.judges.extraction.code import extract_fenced_blocks
from leitai.judges.extraction.numbers import extract_number, is_same_number, parse_number
from leitai.judges.overlap import compute_bleu4, compute_rouge_l, tokenize_text
from leitai.judges.pointwise import PointwiseJudge, PointwiseScore

REVISION: Final = 1
"""Increment this with any change to how an answer is parsed or checked."""

_METRIC_BY_RULE_KIND: Final = {"rouge": "rouge_l", "bleu": "bleu4"}
_REGEX_TIMEOUT_SECONDS: Final = 2
_MAX_SHORT_REFERENCE_WORDS: Final = 4
_BOOLEAN_BY_WORD: Final = {"yes": True, "true": True, "no": False, "false": False}


class RulesJudge(PointwiseJudge):
    """Prefers the answer that passes more rules, then the one with more reference overlap."""

    version = digest("rules", REVISION)

    def __init__(self, declaration: Declaration) -> None:
        super().__init__()
        declaration.settings(Section)

    async def evaluate_answer(self, prompt: Prompt, answer: Answer) -> PointwiseScore:
        """Check the last reply of `answer` in a thread, so that the event loop is not blocked."""
        return await asyncio.to_thread(_evaluate_rules, prompt, answer)


def _evaluate_rules(prompt: Prompt, answer: Answer) -> PointwiseScore:
    rules = _resolve_rules(prompt)
    if not rules:
        defect = detect_degenerate_output(answer)
        return PointwiseScore((float(not defect),), defect or "is complete, and no rule applies")
    # JSON can carry a lone surrogate, which the native libraries reject. `sanitize_text` would
    # replace other characters, and so change verdicts.
    text = get_visible_texts(answer)[-1].encode(errors="replace").decode()
    sort_key: list[float] = []
    summaries: list[str] = []
    scores: dict[str, float] = {}
    if boolean_rules := [rule for rule in rules if rule.kind not in _METRIC_BY_RULE_KIND]:
        failed_kinds = [rule.kind for rule in boolean_rules if not _check_rule(rule, prompt, text)]
        sort_key.append(len(boolean_rules) - len(failed_kinds))
        summaries.append(
            f"fails on {', '.join(failed_kinds)}" if failed_kinds else "passes every rule"
        )
        scores["accuracy"] = float(not failed_kinds)
    overlap_rules = [rule for rule in rules if rule.kind in _METRIC_BY_RULE_KIND]
    if overlap_rules or (prompt.reference and rules[0].kind in ("exact", "contains")):
        reference = str(
            _get_expected_value(overlap_rules[0], prompt) if overlap_rules else prompt.reference
        )
        scores |= {
            "rouge_l": compute_rouge_l(text, reference),
            "bleu4": compute_bleu4(text, reference),
        }
    if overlap_rules:
        sort_key.append(fmean(scores[_METRIC_BY_RULE_KIND[rule.kind]] for rule in overlap_rules))
        summaries.append(f"has ROUGE-L {scores['rouge_l']:.3f} and BLEU-4 {scores['bleu4']:.3f}")
    return PointwiseScore(tuple(sort_key), " and ".join(summaries), scores)


def _resolve_rules(prompt: Prompt) -> Sequence[Rule]:
    """Return the rules of `prompt`, or else the default rules for its kind of reference."""
    reference = (prompt.reference or "").strip()
    if prompt.rules or not reference:
        return prompt.rules
    if _find_correct_letter(reference, _get_options(prompt)):
        return [Rule("choice")]
    if parse_number(reference) is not None:
        return [Rule("number")]
    words = tokenize_text(reference)
    # A Chinese word is about two characters long.
    word_count = sum(1 if word.isascii() or len(word) > 1 else 0.5 for word in words)
    if word_count <= _MAX_SHORT_REFERENCE_WORDS:
        return [Rule("contains")]
    return [Rule("rouge"), Rule("bleu")]


def _get_expected_value(rule: Rule, prompt: Prompt) -> Any:
    """Return the value of `rule`, or else the reference of `prompt`."""
    value = prompt.reference if rule.value is None else rule.value
    if value is None or value in ("", []):
        raise InputError(
            "the {kind} rule has no value. Add a value or a reference.",
            code="rule_value_missing",
            kind=rule.kind,
        )
    return value


def _check_rule(rule: Rule, prompt: Prompt, answer: str) -> bool:
    """Return whether `answer` passes `rule`, or raise `InputError` if the rule is invalid."""
    value = _get_expected_value(rule, prompt)
    if rule.kind == "choice":
        return _check_choice(answer, str(value), _get_options(prompt))
    return _CHECK_BY_RULE_KIND[rule.kind](answer, value)


def _get_options(prompt: Prompt) -> Sequence[str]:
    return prompt.choices or extract_options(prompt.turns[-1])


def _find_correct_letter(reference: str, options: Sequence[str]) -> str | None:
    """Return the correct option's letter, given a `reference` that is its letter or its text."""
    if options:
        option_texts = [_normalize_text(option) for option in options]
        if len(reference) > 1 and _normalize_text(reference) in option_texts:
            return ascii_uppercase[option_texts.index(_normalize_text(reference))]
        if re.match(r"\(?[A-Za-z](?:[.):、]|$)", reference) or reference in options:
            return extract_choice(reference, options)
    return reference if re.fullmatch("[A-J]", reference) else None


def _check_choice(answer: str, value: str, options: Sequence[str]) -> bool:
    if not (
        correct_letter := _find_correct_letter(value.strip(), options)
        or extract_choice(value, options)
    ):
        raise InputError(
            "the choice rule's value {value!r} matches no option. Use the correct option's letter.",
            code="rule_choice_not_an_option",
            value=value,
        )
    return extract_choice(answer, options) == correct_letter


def _normalize_text(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return " ".join(folded.replace("**", "").split()).strip("\"'`“” ").rstrip(".。!")


def _normalize_values(value: Any) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return [_normalize_text(str(item)) for item in values]


def _check_exact(answer: str, value: Any) -> bool:
    return _normalize_text(answer) in _normalize_values(value)


def _check_contains(answer: str, value: Any) -> bool:
    text = _normalize_text(answer)
    return all(_has_phrase(text, phrase) for phrase in _normalize_values(value))


def _has_phrase(text: str, phrase: str) -> bool:
    if phrase in _BOOLEAN_BY_WORD:
        # "Yes, no doubt" contains both words; the first one is the answer.
        booleans = (
            _BOOLEAN_BY_WORD[word] for word in tokenize_text(text) if word in _BOOLEAN_BY_WORD
        )
        return next(booleans, None) == _BOOLEAN_BY_WORD[phrase]
    # "Paris" must not match in "comparison", but Chinese has no word boundaries.
    word_character = r"[\p{Latin}\p{Cyrillic}\p{Greek}\d]"
    start_boundary = rf"(?<!{word_character})" if regex.match(word_character, phrase) else ""
    end_boundary = rf"(?!{word_character})" if regex.match(word_character, phrase[-1:]) else ""
    return bool(phrase and regex.search(start_boundary + regex.escape(phrase) + end_boundary, text))


def _check_number(answer: str, value: Any) -> bool:
    if (expected := extract_number(str(value))) is None:
        raise InputError(
            "the number rule's value {value!r} is not numeric. Use a number.",
            code="rule_value_not_a_number",
            value=value,
        )
    actual = extract_number(answer)
    return actual is not None and is_same_number(actual, expected)


def _check_regex(answer: str, value: Any) -> bool:
    try:
        return bool(regex.search(str(value), answer.strip(), timeout=_REGEX_TIMEOUT_SECONDS))
    except regex.error as error:
        raise InputError(
            "the regex rule's value {value!r} is not a regular expression ({detail}).",
            code="rule_regex_invalid",
            value=value,
            detail=error,
        ) from None
    except TimeoutError:
        raise InputError(
            "the regular expression {value!r} timed out after {seconds} s on an answer. "
            "Rewrite it without nested quantifiers.",
            code="rule_regex_timeout",
            value=value,
            seconds=_REGEX_TIMEOUT_SECONDS,
        ) from None


def _reject_external_reference(uri: str) -> NoReturn:
    raise ValueError(f"{uri} is outside the schema, and external references are not fetched")


def _reject_json_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not valid JSON")


def _check_json_schema(answer: str, value: Any) -> bool:
    try:
        validator = jsonschema_rs.validator_for(value, retriever=_reject_external_reference)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise InputError(
            "the JSON schema is invalid: {detail}",
            code="rule_json_schema_invalid",
            detail=str(error).partition("\n")[0],
        ) from None
    blocks = extract_fenced_blocks(answer)
    try:
        document = json.loads(
            blocks[-1][1] if blocks else answer, parse_constant=_reject_json_constant
        )
        return validator.is_valid(document)
    except ValueError, RecursionError:
        return False


_CHECK_BY_RULE_KIND: Final[dict[str, Callable[[str, Any], bool]]] = {
    "exact": _check_exact,
    "contains": _check_contains,
    "number": _check_number,
    "regex": _check_regex,
    "json_schema": _check_json_schema,
}
