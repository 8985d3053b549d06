"""Extraction of the number that an answer gives as its result."""

import re
import unicodedata
from decimal import Decimal

_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}")
_NUMBER = re.compile(
    r"(?:(?<![A-Za-z\d)])(?P<minus>-)[$€£¥]?)?(?<![A-Za-z\d.^])"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?P<power>[eE][-+]?\d{1,3}(?!\d))?"
    r"(?: ?/ ?(?P<divisor>[1-9]\d*))?(?: ?(?P<scale>million|billion|万|亿))?"
)
_MULTIPLIER_BY_SCALE = {None: 1, "million": 10**6, "billion": 10**9, "万": 10**4, "亿": 10**8}
_FINAL_ANSWER_PREFIX = re.compile(
    r"\\boxed\{|^####(?= ?-?[\d,.]+$)|<answer>|(?<!to )\banswer(?: is|\W{0,3}:)|答案|答:",
    re.I | re.M,
)
_BOLD = re.compile(r"\*\*([^*\n]+)\*\*")


def parse_number(text: str) -> Decimal | None:
    """Return the value of `text` if it is only a number, with any currency or percent sign."""
    match = _NUMBER.fullmatch(_normalize_numeric_text(text).strip().strip("$€£¥%"))
    return _to_decimal(match) if match else None


def extract_number(answer: str) -> Decimal | None:
    """Return the result in `answer`, or None if it contains no number.

    In order of precedence, that is the number declared as the answer, a number alone on the first
    line, a bold number on the last line, or the last number.
    """
    text = _normalize_numeric_text(answer).strip()
    for declaration in reversed(list(_FINAL_ANSWER_PREFIX.finditer(text))):
        text_after = text[declaration.end() : declaration.end() + 200]
        line = text_after.lstrip(" :*\n\\[$").partition("\n")[0]
        statement = re.split(r"[,.;] |[。(}]", line, maxsplit=1)[0]
        if match := _NUMBER.search(statement.rpartition("=")[2]):
            return _to_decimal(match)
    if (first_line_number := parse_number(text.partition("\n")[0].strip("*.。 "))) is not None:
        return first_line_number
    for passage in (" ".join(_BOLD.findall(text.rpartition("\n")[2])), text):
        if numbers := list(_NUMBER.finditer(passage)):
            return _to_decimal(numbers[-1])
    return None


def is_same_number(actual: Decimal, expected: Decimal) -> bool:
    """Compare exactly if `expected` is an integer, and otherwise to six significant digits."""
    is_integer = expected == expected.to_integral_value()
    return actual == expected or (
        not is_integer and abs(actual - expected) <= abs(expected) / 200_000
    )


def _normalize_numeric_text(text: str) -> str:
    text = unicodedata.normalize("NFKC", re.sub("[²³]", "", text))
    for variant, replacement in (("−", "-"), ("⁄", "/"), ("{,}", ","), ("\\$", "$"), ("\r", "")):
        text = text.replace(variant, replacement)
    # A longer run of digits comes from a repetition loop, and would overflow.
    return _LATEX_FRACTION.sub(r"\1/\2", re.sub(r"\d[\d,]{1000,}", "", text))


def _to_decimal(match: re.Match[str]) -> Decimal:
    value = Decimal(
        (match["minus"] or "") + match["digits"].replace(",", "") + (match["power"] or "")
    )
    if match["divisor"] or match["scale"]:
        return value * _MULTIPLIER_BY_SCALE[match["scale"]] / Decimal(match["divisor"] or 1)
    return value
