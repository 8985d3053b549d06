"""A report's content, independent of the output format. All text is plain and unescaped."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from leitai.reports.canvas import Chart


@dataclass(frozen=True)
class Paragraph:
    """A paragraph of text, which is highlighted if `is_lead` is true."""

    text: str
    is_lead: bool = False


@dataclass(frozen=True)
class Table:
    """A table whose first row is the header. Columns not in `text_columns` hold numbers."""

    rows: Sequence[Sequence[str]]
    text_columns: Collection[int] = (0,)
    caption: str = ""


@dataclass(frozen=True)
class ChartBlock:
    """A chart that `draw` creates on demand. `name` is its file name, without the extension."""

    name: str
    caption: str
    draw: Callable[[], Chart]
    parts: Sequence[Callable[[], Chart]] = ()
    """Page-sized charts that replace it in the report. If empty, `draw` is used."""


Block = Paragraph | Table | ChartBlock


@dataclass(frozen=True)
class Section:
    """A heading and its blocks."""

    heading: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """A complete report."""

    title: str
    subtitle: str
    sections: Sequence[Section]

    @property
    def chart_blocks(self) -> list[ChartBlock]:
        """The chart blocks of all sections, in order."""
        return [b for section in self.sections for b in section.blocks if isinstance(b, ChartBlock)]

    @property
    def text(self) -> str:
        """All text, for selecting fonts. Every name in a chart also appears in a table."""
        lines = [self.title, self.subtitle]
        for section in self.sections:
            lines.append(section.heading)
            for block in section.blocks:
                lines.append(block.text if isinstance(block, Paragraph) else block.caption)
                if isinstance(block, Table):
                    lines += map(" ".join, block.rows)
        return "\n".join(lines)
