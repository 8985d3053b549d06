"""Extraction of the number in an answer."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leitai.judges.extraction.numbers import extract_number


@pytest.mark.parametrize(
    ("answer", "number"),
    [
        ("It costs $1,234.50.", "1234.5"),
        ("3 - 5 = −2", "-2"),
        ("pages 10-12", "12"),
        ("18\n\nShe had 20 and ate 2.", "18"),
        ("So she has **18** left of her 20.", "18"),
        ("The answer is 20 - 2 = 18, as step 3 shows.", "18"),
        ("#### 1. Add\n2 + 3 gives 5", "5"),
        ("To answer: first add 2 and 3.\nThat makes 5.", "5"),
        ("The area is 12 m².", "12"),
        ("答案是１.５万元，共3次。", "15000"),
        ("6.02e23 of H2O", "6.02e23"),
    ],
)
def test_common_number_formats_are_extracted(answer, number):
    assert extract_number(answer) == Decimal(number)


@given(st.text("0123456789.,/-e= \n万", max_size=30), st.integers(-(10**30), 10**30))
def test_a_declared_number_is_extracted_exactly(noise, number):
    extract_number(noise)
    assert extract_number(f"{noise}\nThe answer is {number:,}.") == number
