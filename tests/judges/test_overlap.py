"""ROUGE-L and BLEU-4."""

import pytest

from leitai.judges.overlap import compute_bleu4, compute_rouge_l


def test_the_metrics_equal_the_values_from_their_definitions():
    assert compute_rouge_l("The cat sat on the mat.", "the cat lay on a mat") == pytest.approx(
        4 / 6
    )
    assert compute_rouge_l("今天天气很好", "今天的天气不错") == pytest.approx(2 * 4 / 13)
    assert compute_bleu4("今天天气很好", "今天天气很差") == pytest.approx(
        (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25
    )
    assert (
        compute_bleu4("a b c d", "a b c d"),
        compute_rouge_l("", ""),
        compute_bleu4("", "a"),
    ) == pytest.approx((1, 0, 0))
