"""Metrics of the overlap between an answer and a reference. Both range from 0 to 1."""

import unicodedata

import regex
from rapidfuzz.distance import LCSseq
lazy from sacrebleu.metrics.bleu import BLEU

_UNSPACED_SCRIPTS = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_TOKEN = regex.compile(
    rf"{_UNSPACED_SCRIPTS}|[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED_SCRIPTS}]+", regex.V1
)


def tokenize_text(text: str) -> list[str]:
    """Split `text` into case-folded words, or into characters in scripts that use no spaces."""
    return _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())


def compute_rouge_l(answer: str, reference: str) -> float:
    """Compute the F1 of the longest common subsequence (Lin, 2004), without stemming."""
    id_by_token: dict[str, int] = {}
    answer_ids, reference_ids = (
        [id_by_token.setdefault(token, len(id_by_token)) for token in tokenize_text(text)]
        for text in (answer, reference)
    )
    return (
        2
        * LCSseq.similarity(answer_ids, reference_ids)
        / (len(answer_ids) + len(reference_ids) or 1)
    )


def compute_bleu4(answer: str, reference: str) -> float:
    """Compute SacreBLEU's sentence score, with the tokenizer for the script of `reference`."""
    if regex.search(r"[\p{Hiragana}\p{Katakana}\p{Thai}]", reference):
        tokenizer = "char"
    else:
        tokenizer = "zh" if regex.search(r"\p{Han}", reference) else "13a"
    score = BLEU(tokenize=tokenizer, effective_order=True).sentence_score(answer, [reference])
    return min(score.score / 100, 1.0)
