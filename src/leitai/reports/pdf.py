"""Rendering a report as a PDF with A4 pages."""

import logging
from io import BytesIO
from pathlib import Path
from typing import Final

from fpdf import FPDF
from fpdf.enums import Align, XPos, YPos
from fpdf.fonts import FontFace

from leitai.core.text import escape_control_characters
from leitai.reports.canvas import CHART_WIDTH_INCHES, GRID_COLOR, MUTED_COLOR, TEXT_COLOR
from leitai.reports.document import Block, ChartBlock, Document, Paragraph, Table
from leitai.reports.fonts import BASE_FONT_FAMILY, FontSelection, get_font_path

# Lengths are in millimeters, and font sizes in points.
_MARGIN: Final = 17
_PADDING: Final = 1.2
_MAX_COLUMN_WIDTH: Final = 62
_TABLE_FONT_SIZE: Final = 8
_MIN_FONT_SIZE: Final = 6
_MAX_CELL_CHARACTERS: Final = 600


def render_pdf(document: Document, fonts: FontSelection) -> bytes:
    """Render `document` as a PDF, with `fonts` embedded."""
    # fpdf logs each missing character, which `FontSelection.warning` already reports.
    logging.getLogger("fpdf").setLevel(logging.ERROR)
    pdf = _ReportPdf(fonts)
    pdf.set_title(escape_control_characters(document.title))
    pdf.add_page()
    pdf.add_paragraph(document.title, 20, style="B")
    pdf.add_paragraph(document.subtitle, 9.5, MUTED_COLOR)
    for section in document.sections:
        heading: str | None = section.heading
        for block in section.blocks:
            pdf.add_block(block, heading)
            heading = None
    return bytes(pdf.output())


class _ReportPdf(FPDF):
    def __init__(self, fonts: FontSelection) -> None:
        super().__init__(format="A4")
        self.set_margin(_MARGIN)
        self.c_margin = 0
        # Otherwise "{nb}" in a name would become the number of pages.
        self.alias_nb_pages("")
        for family, style in [
            (BASE_FONT_FAMILY, "B"),
            *((family, "") for family in fonts.families),
        ]:
            font_path = get_font_path(family, "bold" if style else "normal")
            self.add_font(
                family, style, Path(font_path.path), collection_font_number=font_path.face_index
            )
        self.set_fallback_fonts(fonts.families[1:], exact_match=False)
        self.set_draw_color(GRID_COLOR)

    def footer(self) -> None:
        self.set_y(-12)
        self.set_font(BASE_FONT_FAMILY, "", 7.5)
        self.set_text_color(MUTED_COLOR)
        self.cell(0, 4, str(self.page_no()), align=Align.R)

    def add_paragraph(
        self,
        text: str,
        size: float,
        color: str = TEXT_COLOR,
        style: str = "",
        is_boxed: bool = False,
    ) -> None:
        self.set_font(BASE_FONT_FAMILY, style, size)
        self.set_text_color(color)
        self.set_fill_color("#eaf3f9" if is_boxed else "#ffffff")
        self.multi_cell(
            0,
            size * 0.52,
            escape_control_characters(text),
            align=Align.L,
            fill=is_boxed,
            padding=3 * is_boxed,
            new_x=XPos.LMARGIN,
            new_y=YPos.NEXT,
        )
        self.ln(2.5)

    def add_block(self, block: Block, heading: str | None) -> None:
        if isinstance(block, Paragraph):
            self._reserve_height(12, heading)
            self.add_paragraph(block.text, 11.5 if block.is_lead else 9, is_boxed=block.is_lead)
        elif isinstance(block, Table):
            self._reserve_height(12 + 5 * min(len(block.rows), 7), heading)
            self._add_table(block)
        else:
            self._add_chart(block, heading)

    def _reserve_height(self, height: float, heading: str | None) -> None:
        """Write `heading`, if any, on a new page unless it and `height` more millimeters fit."""
        if self.will_page_break(height + (15 if heading else 0)):
            self.add_page()
        elif heading:
            self.ln(4)
        if heading:
            self.start_section(heading)
            self.add_paragraph(heading, 13, style="B")

    def _add_chart(self, block: ChartBlock, heading: str | None) -> None:
        for draw in block.parts or [block.draw]:
            chart = draw()
            height = chart.get_figheight() / CHART_WIDTH_INCHES * self.epw
            self._reserve_height(height + 12, heading)
            self.image(BytesIO(chart.image("png", 250)), w=self.epw, alt_text=block.name)
            self.ln(1)
            heading = None
        self.add_paragraph(block.caption, 8, MUTED_COLOR)
        self.ln(1.5)

    def _add_table(self, table: Table) -> None:
        """Add `table`. If it is too wide, split it by columns and repeat its text columns."""
        rows = [
            [escape_control_characters(cell)[:_MAX_CELL_CHARACTERS] for cell in row]
            for row in table.rows
        ]
        if table.caption:
            self.add_paragraph(table.caption, 8.5, style="B")
        widths = [self._measure_column_width(column) for column in zip(*rows, strict=True)]
        column_groups: list[list[int]] = [[]]
        for column in range(len(widths)):
            group_width = sum(widths[i] for i in (*column_groups[-1], column))
            if group_width * _MIN_FONT_SIZE / _TABLE_FONT_SIZE > self.epw:
                column_groups.append([i for i in table.text_columns if i < column])
            column_groups[-1].append(column)
        for column_group in column_groups:
            font_size = _TABLE_FONT_SIZE * min(self.epw / sum(widths[i] for i in column_group), 1)
            self.set_font(BASE_FONT_FAMILY, "", font_size)
            self.set_text_color(TEXT_COLOR)
            with self.table(
                [[row[i] for i in column_group] for row in rows],
                col_widths=[widths[i] for i in column_group],
                text_align=["LEFT" if i in table.text_columns else "RIGHT" for i in column_group],
                borders_layout="HORIZONTAL_LINES",
                headings_style=FontFace(emphasis="BOLD", color=MUTED_COLOR),
                line_height=font_size * 0.45,
                padding=(0.6, _PADDING * font_size / _TABLE_FONT_SIZE),
            ):
                pass
            self.ln(4)

    def _measure_column_width(self, column: tuple[str, ...]) -> float:
        """Return the width of `column`: its header may wrap, but a cell only if it is very long."""
        self.set_font(BASE_FONT_FAMILY, "B", _TABLE_FONT_SIZE)
        header_width = max(map(self.get_string_width, column[0].split()), default=0)
        self.set_font(BASE_FONT_FAMILY, "", _TABLE_FONT_SIZE)
        body_width = max(map(self.get_string_width, column[1:]), default=0)
        return min(max(header_width, body_width), _MAX_COLUMN_WIDTH) + 2 * _PADDING + 0.5
