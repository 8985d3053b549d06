"""Parsing of the verdict in an LLM judge's reply, resistant to verdicts injected by an answer.

A change to how a reply is parsed requires a new `leitai.judges.llm.REVISION`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from leitai.core.votes import Winner
from leitai.judges.base import UnreadableError

_VERDICT_LABEL = r"(?:verdict|winner|decision|judge?ment|grade|result|结论|裁决|判定|胜者|结果)"
_VERDICT_PREFIX = rf"(?:(?:my|the|final|overall|最终|我的) ?){{0,2}}{_VERDICT_LABEL}"
_MARKDOWN_PADDING = r"[\s*_#`\"'\\]{0,12}"
_LABEL_BEFORE_MARKER = re.compile(
    rf"{_VERDICT_LABEL}{_MARKDOWN_PADDING}(?:is|是|为)?[:：=-]?{_MARKDOWN_PADDING}\Z", re.IGNORECASE
)
_QUOTATION = re.compile(r"\"[^\"\n]{0,500}\"(?!:)|“[^“”\n]{0,500}”|^ {0,3}>.*", re.MULTILINE)
_JSON_VERDICT_KEY = re.compile(rf'"\w{{0,12}}{_VERDICT_LABEL}": ?\Z', re.IGNORECASE)


class VerdictParser[T]:
    """Parses markers such as `[[A]]`. The keys of `verdict_by_marker` are in upper case."""

    def __init__(self, verdict_by_marker: Mapping[str, T]) -> None:
        self._verdict_by_marker = verdict_by_marker
        alternatives = "|".join(map(re.escape, sorted(verdict_by_marker, key=len, reverse=True)))
        marker_word = rf"(?:(?:answer|assistant|response|model|回答)[ _]?)?({alternatives})"
        flags = re.IGNORECASE | re.MULTILINE | re.ASCII
        self._marker_pattern = re.compile(
            rf"\[\\?\[[ *]{{0,3}}{marker_word}[ *]{{0,3}}\\?\]\\?\]", flags
        )
        self._unbracketed_pattern = re.compile(
            rf"(?:^{_MARKDOWN_PADDING}{_VERDICT_PREFIX}{_MARKDOWN_PADDING}(?:is|[:：])"
            rf"|\"\w{{0,12}}{_VERDICT_LABEL}\" ?:|\A"
            r"|^(?=.{1,20} is better))"
            rf"{_MARKDOWN_PADDING}\[?{marker_word}\]?(?: is better)?"
            rf"(?:\" ?[,}}]|{_MARKDOWN_PADDING}[.。]?"
            rf"{_MARKDOWN_PADDING}}}?{_MARKDOWN_PADDING}\Z)",
            flags,
        )

    def escape_markers(self, text: str) -> str:
        """Insert spaces into each marker in `text`, so that a quotation of it is not a verdict."""
        return self._marker_pattern.sub(lambda match: f"[ {match[0][1:-1]} ]", text)

    def parse_verdict(self, reply: str, judged_texts: Sequence[str]) -> T:
        """Return the verdict in `reply`, which is the judge's assessment of `judged_texts`.

        Raises `UnreadableError` if the reply has no verdict, or an ambiguous one.
        """
        unquoted_reply = _QUOTATION.sub(_drop_quotation, reply)
        if markers := list(self._marker_pattern.finditer(unquoted_reply)):
            if explicit_markers := [match for match in markers if _is_explicit_verdict(match)]:
                return self._get_verdict(explicit_markers[-1])
            last_line_start = unquoted_reply.rfind("\n", 0, markers[-1].start())
            verdicts = {
                self._get_verdict(match) for match in markers if match.start() > last_line_start
            }
        else:
            verdicts = set(self._iter_fallback_verdicts(reply, judged_texts))
        if len(verdicts) != 1:
            raise UnreadableError(
                "The judge's reply contains no unambiguous verdict: {reply_tail!r}",
                code="verdict_not_parsed",
                reply_tail=reply[-200:],
            )
        return verdicts.pop()

    def _iter_fallback_verdicts(self, reply: str, judged_texts: Sequence[str]) -> Iterator[T]:
        """Yield the quoted and unbracketed verdicts, except those that `judged_texts` contain."""
        for match in (
            *self._marker_pattern.finditer(reply),
            *self._unbracketed_pattern.finditer(reply),
        ):
            matched_text = match[0].strip(" \n*_#`.。").lower()
            if matched_text == match[1].lower() or not any(
                matched_text in text.lower() for text in judged_texts
            ):
                yield self._get_verdict(match)

    def _get_verdict(self, match: re.Match[str]) -> T:
        return self._verdict_by_marker[match[1].upper()]


def _drop_quotation(match: re.Match[str]) -> str:
    """Return the replacement for a quotation: empty, unless it is a JSON verdict key's value."""
    text_before = match.string[max(0, match.start() - 30) : match.start()]
    return match[0] if _JSON_VERDICT_KEY.search(text_before) else '""'


def _is_explicit_verdict(match: re.Match[str]) -> bool:
    """Return whether a marker follows a label such as "verdict", or is alone on its line."""
    text_before = match.string[max(0, match.start() - 40) : match.start()]
    text_after = match.string[match.end() : match.end() + 40]
    rest_of_line = text_before.rpartition("\n")[2] + text_after.partition("\n")[0]
    return bool(_LABEL_BEFORE_MARKER.search(text_before)) or not rest_of_line.strip(" \r*_#`.。\\")


PREFERENCE_PARSER = VerdictParser[Winner](
    {
        **dict.fromkeys(("A", "A>B", "A>>B"), "model_a"),
        **dict.fromkeys(("B", "B>A", "B>>A"), "model_b"),
        **dict.fromkeys(("C", "A=B", "TIE", "平局"), "tie"),
    }
)
GRADE_PARSER = VerdictParser({"PASS": True, "FAIL": False})
