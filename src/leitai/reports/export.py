"""Writing a report and its charts to files."""

from base64 import b64encode
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from leitai.core.text import escape_control_characters
from leitai.formats.writers import write_file
from leitai.reports.canvas import ImageFormat, apply_chart_style
from leitai.reports.document import ChartBlock, Document
from leitai.reports.fonts import select_fonts
lazy from leitai.reports.pdf import render_pdf


def save_report(
    document: Document,
    path: Path,
    chart_directory: Path | None = None,
    image_format: ImageFormat = "png",
) -> str | None:
    """Write `document` to `path`, as a PDF if its extension is `.pdf` and otherwise as HTML.

    With `chart_directory`, also write each chart there in `image_format`. Return the warning about
    a missing font, or None.
    """
    fonts = select_fonts(document.text)
    with apply_chart_style(fonts):
        if path.suffix.lower() == ".pdf":
            write_file([render_pdf(document, fonts)], path)
        else:
            write_file([render_html(document)], path)
        if chart_directory is not None:
            chart_directory.mkdir(parents=True, exist_ok=True)
            for block in document.chart_blocks:
                write_file(
                    [block.draw().image(image_format)],
                    chart_directory / f"{block.name}.{image_format}",
                )
    return fonts.warning


def render_html(document: Document) -> bytes:
    """Render `document` as a self-contained page, with its charts embedded as SVG."""
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=escape_control_characters,
    )
    template = environment.from_string(
        files(__package__).joinpath("report.html").read_text("utf-8")
    )
    return template.render(document=document, render_images=_render_base64_images).encode()


def _render_base64_images(block: ChartBlock) -> list[str]:
    return [b64encode(draw().image("svg")).decode() for draw in block.parts or [block.draw]]
