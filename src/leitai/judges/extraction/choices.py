"""Extraction of the options of a multiple-choice question, and of the one an answer chooses."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from string import ascii_uppercase

_MARKUP = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\b|\\[()\[\]]|[*_`$#]")
_OPTION_LINE = re.compile(
    r"^[ \t•-]{0,8}(?:(?i:option|choice) |选项)?\(?([A-Z]) ?[.):、](.*)", re.M
)
_INLINE_OPTION = re.compile(r"(?<![\w(])(?<![A-Z]\. )\(?[A-J][.)、]")
_INLINE_LIST = re.compile(r"(?<![\w(])\(?A[.)、][^\n.。]{1,200}?\bB[.)、].{1,200}?\bC[.)、][^\n]*")
_LEADING_PUNCTUATION = r"[\s:=\-—>\"'“‘「【】(\[{]{0,12}"
_OPTION_KEYWORD = r"(?:(?i:option|choice|letter)|选项)"
_OPTION_LETTER = r"(?<![A-Za-z0-9])(?P<letter>[A-Za-z])(?![A-Za-z0-9+]|['’-][A-Za-z]|\.[A-Za-z]\.)"
_COPULA = r"(?:is|would be|should be|must be|will be|seems to be|appears to be)"
_CORRECT_SYNONYMS = r"(?:correct|right|best|most \w+)"


def _compile_letter_pattern(prefix: str) -> re.Pattern[str]:
    """Compile a pattern for an option letter that follows the regular expression `prefix`."""
    return re.compile(
        rf"(?i:{prefix}){_LEADING_PUNCTUATION}"
        rf"(?:(?:the )?{_OPTION_KEYWORD}{_LEADING_PUNCTUATION})?{_OPTION_LETTER}",
        re.M,
    )


# Ordered from the most explicit declaration to the least. The first tier that matches decides.
_CHOICE_PATTERN_TIERS = (
    [
        _compile_letter_pattern(
            r"\\boxed|<(?:answer|result)>|final (?:answer|choice)(?: is)?|最终答案[是为]?"
            rf"|(?<!in)(?:answer|(?:{_CORRECT_SYNONYMS}|my) "
            r"(?:option|choice|one|response|statement))"
            rf"(?:(?: (?:to|for|in|here)\b[^.\n]{{0,60}}?)? {_COPULA}"
            r"(?:,? (?:therefore|thus|\w+ly),?)?"
            r"|(?= ?[\"']?[:=\n]))"
            r"|(?:答案|(?<!不)正确的?选项)(?:应该|应当|应)?(?:是|为|选)?|答(?=:)|故选|应选"
        ),
        re.compile(
            rf"{_OPTION_LETTER}[)\]]?(?: \([^()\n]{{1,80}}\))?"
            rf"(?: is (?:correct|right|the (?:{_CORRECT_SYNONYMS} )?(?:answer|option|choice))"
            r"| ?(?:选项|项)?是?正确(?!吗))"
        ),
    ],
    [
        _compile_letter_pattern(
            r"\b(?:I|we)(?:'d|'ll| would| will)? (?:choose|pick|select|go with|say)"
            r"|\bit(?:'s| is)|(?<![不能要])选择?(?!项)"
        )
    ],
)
_LETTER_AFTER_COPULA = _compile_letter_pattern(rf"\b{_COPULA}|(?<!不)[是为]")
_LETTER_MENTION = re.compile(rf"(?:{_OPTION_KEYWORD} ?|\(|^[ \t]{{0,8}}){_OPTION_LETTER}", re.M)
_LEADING_LETTER = re.compile(
    rf"{_LEADING_PUNCTUATION}(?:{_OPTION_KEYWORD}{_LEADING_PUNCTUATION})?{_OPTION_LETTER}"
)
_ALTERNATIVE_LETTER = re.compile(
    r"[)\]]?(?: ?(?:,|/|、|&|or|and|或者?|和|与)){1,2} ?\(?([A-Z])(?![\w-])"
)
_OPTION_NEGATION = re.compile(
    r"[^.\n。]{0,60}?(?:\b(?:is|are)(?: not|n't| incorrect| wrong| unlikely)|错误|不正确|不对)"
)
_WORD_AFTER_CHOICE = re.compile(r" (?:is|because|since|as|and|or|would be|seems|fits|best)\b")


def extract_options(text: str) -> list[str]:
    """Return the options that `text` lists on separate lines, labelled A, B, C and so on."""
    options: list[str] = []
    for letter, option_text in _OPTION_LINE.findall(_strip_markup(text)):
        if letter == "A":
            options = []
        if ascii_uppercase.index(letter) == len(options):
            options.append(option_text.strip())
    return options if len(options) > 1 else []


def extract_choice(answer: str, options: Sequence[str] = ()) -> str | None:
    """Return the letter that `answer` chooses, or None if it chooses none or several."""
    letters = ascii_uppercase[: len(options) or 10]
    text_by_letter = dict(zip(letters, map(_normalize_option_text, options), strict=False))
    text = _strip_option_list(_strip_markup(answer)).strip()
    normalized_answer = _normalize_option_text(text)
    if (
        normalized_answer.upper() not in set(letters)
        and normalized_answer in text_by_letter.values()
    ):
        return _find_unique_letter(
            letter
            for letter, option_text in text_by_letter.items()
            if option_text == normalized_answer
        )

    def filter_option_letters(matches: Iterable[re.Match[str] | None]) -> list[re.Match[str]]:
        return [
            match
            for match in matches
            if match
            and match["letter"].upper() in letters
            and _is_option_letter(match, text_by_letter)
        ]

    for patterns in _CHOICE_PATTERN_TIERS:
        if candidates := filter_option_letters(
            match for pattern in patterns for match in pattern.finditer(text)
        ):
            return _find_unambiguous_letter(max(candidates, key=lambda match: match.end("letter")))
    for matches in (
        [_LEADING_LETTER.match(text)],
        _LETTER_AFTER_COPULA.finditer(text),
        _LETTER_MENTION.finditer(text),
    ):
        if candidates := [
            match
            for match in filter_option_letters(matches)
            if not _is_negated(match, text_by_letter)
        ]:
            return _find_unique_letter(map(_find_unambiguous_letter, candidates))
    return _match_option_text(text, text_by_letter)


def _strip_markup(text: str) -> str:
    return _MARKUP.sub("", unicodedata.normalize("NFKC", text)).replace("\r", "")


def _normalize_option_text(text: str) -> str:
    return " ".join(_strip_markup(text).casefold().split()).strip(" .。")


def _strip_option_list(text: str) -> str:
    """Remove a list that restates or discusses the options, except for a line marked correct."""
    text = _INLINE_LIST.sub(lambda match: _INLINE_OPTION.sub(r"\n\g<0>", match[0]), text)
    lines = list(_OPTION_LINE.finditer(text))
    if len(lines) > 1 and re.search(
        r"(?i)\bother|其[他余]", text[lines[0].end() : lines[1].start()]
    ):
        del lines[0]
    if len({line[1] for line in lines}) < 2:
        return text
    # An option line before the list's A, or after the list's end, is the choice.
    start = max((index for index, line in enumerate(lines) if line[1] == "A"), default=0)
    end = start + 1
    while end < len(lines) and lines[end][1] > lines[end - 1][1]:
        end += 1
    list_line_starts = {line.start() for line in lines[start:end]} if end - start > 1 else set()

    def rewrite_option_line(line: re.Match[str]) -> str:
        if line.start() not in list_line_starts:
            return line[0]
        correct_mark = re.search(
            r"(?i)[✓✔✅]|(?:[-:(.—]|\bis(?: the)?) ?correct\b|(?<!不)正确(?!答案|选项)", line[2]
        )
        return f"I pick {line[1]}." if correct_mark else "…" + _extract_conclusion(line[2])

    return _OPTION_LINE.sub(rewrite_option_line, text)


def _extract_conclusion(line: str) -> str:
    """Return `line`, the text after an option's letter, if it declares an answer, or else ""."""
    declarations = (
        pattern.search(line) for patterns in _CHOICE_PATTERN_TIERS for pattern in patterns
    )
    return line if any(declarations) else ""


def _get_text_after_letter(match: re.Match[str]) -> str:
    return match.string[match.end("letter") : match.end("letter") + 400]


def _is_option_letter(match: re.Match[str], text_by_letter: dict[str, str]) -> bool:
    """Return whether `match` is an option letter, unlike "a", "I", "B cells" or "E. coli"."""
    letter, text_after = match["letter"], _get_text_after_letter(match)
    remainder = _normalize_option_text(text_after.lstrip(" .):、"))
    if (option_text := text_by_letter.get(letter.upper())) and remainder.startswith(option_text):
        return True
    phrase = _normalize_option_text(letter + text_after)
    if any(
        len(option_text) > 2 and phrase.startswith(option_text)
        for option_text in text_by_letter.values()
    ):
        return False
    if re.match(r" [A-Za-z0-9]", text_after) and (letter in "AI" or letter.islower()):
        return bool(_WORD_AFTER_CHOICE.match(text_after)) and letter != "I"
    return not re.match(r" (?:cells?|lymphocytes?)\b| ?(?:细胞|型|超)", text_after)


def _is_negated(match: re.Match[str], text_by_letter: dict[str, str]) -> bool:
    """Return whether the text around `match` rejects the option, as in "A is wrong"."""
    remainder = _normalize_option_text(
        _get_text_after_letter(match).partition("\n")[0].lstrip(" .):、")
    )
    remainder = remainder.removeprefix(text_by_letter.get(match["letter"].upper(), ""))
    text_before = match.string[max(0, match.start() - 8) : match.start()]
    main_clause = re.split(r"\b(?:because|since|as|which)\b|因为|[,;]", remainder, maxsplit=1)[0]
    is_explicit_choice = (
        match.re is not _LETTER_MENTION and _get_text_after_letter(match)[:1] in ".,。"
    )
    return bool(re.search(r"(?:not |不是|排除)\Z", text_before)) or (
        not is_explicit_choice and bool(_OPTION_NEGATION.match(main_clause))
    )


def _find_unambiguous_letter(match: re.Match[str]) -> str | None:
    """Return the letter of `match`, or None if an alternative follows it, as in "A or B"."""
    text_after = _get_text_after_letter(match)
    alternative = _ALTERNATIVE_LETTER.match(text_after)
    if alternative and not re.match(r" (?:is|are)\b", text_after[alternative.end() :]):
        return None
    return match["letter"].upper()


def _match_option_text(text: str, text_by_letter: dict[str, str]) -> str | None:
    """Return the letter of the only option that `text` quotes, or None.

    The whole text is searched first, then its conclusion, and then its first sentence.
    """
    sentences = [
        sentence for sentence in re.split(r"(?<=[a-z]{2}[.!?])\s|[。\n]", text) if sentence.strip()
    ]
    conclusions = [
        sentence for sentence in sentences if re.search(r"(?i)\banswer|most likely|答案", sentence)
    ]
    for passage in (text, *conclusions[-1:], *sentences[:1]):
        unmatched_text = _normalize_option_text(passage)
        quoted_letters: list[str] = []
        # Longest first, so that "type II" does not also match "type I".
        for letter, option_text in sorted(text_by_letter.items(), key=lambda item: -len(item[1])):
            pattern = rf"(?<![a-z0-9])(?<!not )(?<!不是){re.escape(option_text)}(?![a-z0-9]|\.\d)"
            unmatched_text, count = (
                re.subn(pattern, "…", unmatched_text) if option_text else (unmatched_text, 0)
            )
            quoted_letters += letter * bool(count)
        if len(quoted_letters) == 1:
            return quoted_letters[0]
    return None


def _find_unique_letter(letters: Iterable[str | None]) -> str | None:
    distinct_letters = set(letters)
    return distinct_letters.pop() if len(distinct_letters) == 1 else None
