"""Selecting installed fonts that cover the characters of a chart or report."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Final

from matplotlib import font_manager
from matplotlib.font_manager import FontPath, FontProperties, fontManager

from leitai.core.notes import Note

BASE_FONT_FAMILY: Final = "DejaVu Sans"
"""Bundled with Matplotlib, so it is always available."""
# Many fonts have Han characters, some in their Japanese forms. These have the Chinese forms.
_PREFERRED_FONT_FAMILIES: Final = (
    "Noto Sans CJK SC",
    "Noto Sans SC",
    "Source Han Sans SC",
    "Microsoft YaHei",
    "Hiragino Sans GB",
    "WenQuanYi Micro Hei",
)
_CJK_NAME_PREFIXES: Final = ("CJK", "HANG", "HIRA", "KATA")
"""Prefixes of the Unicode names of Han, Hangul, Hiragana and Katakana characters."""


@dataclass(frozen=True)
class FontSelection:
    """Font families in fallback order, and the characters that none of them covers."""

    families: tuple[str, ...]
    missing_characters: str

    @property
    def warning(self) -> Note | None:
        """A message that names the font to install, or None if no character is missing."""
        if not self.missing_characters:
            return None
        characters = self.missing_characters[:8]
        if any(unicodedata.name(char, "").startswith(_CJK_NAME_PREFIXES) for char in characters):
            font, package = "Noto Sans CJK", "fonts-noto-cjk"
        elif all(unicodedata.category(char) == "So" for char in characters):
            font, package = "Symbola", "fonts-symbola"
        else:
            font, package = "Noto", "fonts-noto-core"
        return Note(
            "No installed font has the characters {characters}, so they are missing from charts "
            "and PDFs. Install the {font} font that covers them (on Debian and Ubuntu: apt install "
            "{package}).",
            code="font_missing",
            characters=characters,
            font=font,
            package=package,
        )


def select_fonts(text: str) -> FontSelection:
    """Select the base font, and then each fallback font that covers more characters of `text`."""
    missing = {char for char in text if char.isprintable() and not char.isspace()}
    families = []
    for family in _iter_font_families():
        get_glyph_index = font_manager.get_font(get_font_path(family)).get_char_index
        covered = {char for char in missing if get_glyph_index(ord(char))}
        if covered or family == BASE_FONT_FAMILY:
            families.append(family)
        if not (missing := missing - covered):
            break
    return FontSelection(tuple(families), "".join(sorted(missing)))


def get_font_path(family: str, weight: str = "normal") -> FontPath:
    """Return the path of the font file for `family` and `weight`."""
    return fontManager.findfont(FontProperties(family=[family], weight=weight))


def _iter_font_families() -> Iterator[str]:
    yield BASE_FONT_FAMILY
    # Matplotlib caches its font list on disk, so it misses a font that was installed later.
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError):
            fontManager.addfont(path)
    regular_families = {
        font.name for font in fontManager.ttflist if font.style == "normal" and font.weight == 400
    }
    regular_families.discard(BASE_FONT_FAMILY)
    yield from (family for family in _PREFERRED_FONT_FAMILIES if family in regular_families)
    # Last Resort has a placeholder for every character, and TeX fonts have nonstandard encodings.
    other_families = [
        name for name in regular_families if not name.startswith(("Last", ".Last", "cm", "STIX"))
    ]
    yield from sorted(other_families, key=lambda name: ("Sans" not in name, name))
