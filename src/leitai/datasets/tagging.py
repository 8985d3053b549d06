"""Tagging a prompt with its language, and with categories by an arena's keywords."""

import re
from dataclasses import replace
from functools import cache
from typing import Final

lazy from py3langid.langid import MODEL_FILE, LanguageIdentifier

from leitai.config.schema import ArenaConfig
from leitai.core.records import Prompt
from leitai.core.text import build_whole_word_pattern

# Short prompts are classified far more accurately among the widely used languages than among all.
_DETECTED_LANGUAGES: Final = (
    "ar bn cs de el en es fa fr he hi id it ja ko nl pl pt ru sv th tr uk vi zh"
)
_MIN_LANGUAGE_PROBABILITY: Final = 0.5
_MIN_ASCII_WORDS: Final = 3
_LANGUAGE_SAMPLE_CHARACTERS: Final = 500


def tag_prompt(prompt: Prompt, settings: ArenaConfig) -> Prompt:
    """Return `prompt` with its categories and language, where missing, taken from its first turn.

    A category applies if the turn contains one of its keywords in `settings.categories`.
    """
    text = prompt.turns[0]
    categories = prompt.categories or tuple(
        category
        for category, keywords in settings.categories.items()
        if keywords and re.search(build_whole_word_pattern(keywords), text, re.IGNORECASE)
    )
    return replace(prompt, categories=categories, language=prompt.language or detect_language(text))


def detect_language(text: str) -> str | None:
    """Return the ISO 639-1 code of the language at the start of `text`, or None if uncertain."""
    if text.isascii() and len(text.split(maxsplit=_MIN_ASCII_WORDS - 1)) < _MIN_ASCII_WORDS:
        return None
    language, probability = _load_language_identifier().classify(text[:_LANGUAGE_SAMPLE_CHARACTERS])
    return str(language) if probability >= _MIN_LANGUAGE_PROBABILITY else None


@cache
def _load_language_identifier() -> LanguageIdentifier:
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(_DETECTED_LANGUAGES.split())
    return identifier
