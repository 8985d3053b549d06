"""What all charts share: the figure class, the colors and style, and the layout of labels."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Final, Literal

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.cells import cell_len

from leitai.core.errors import InputError
from leitai.core.text import escape_control_characters
from leitai.reports.fonts import FontSelection

ImageFormat = Literal["png", "svg"]

CHART_WIDTH_INCHES: Final = 7.0
TEXT_COLOR: Final = "#1f2430"
MUTED_COLOR: Final = "#5c6470"
GRID_COLOR: Final = "#e3e6ea"
# Okabe and Ito's palette for color-blind readers, without its yellow, which is faint on white.
SERIES_COLORS: Final = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000")
BLUE, ORANGE = SERIES_COLORS[:2]
MARKERS: Final = "osD^vPX"

_RC_PARAMS: Final = {
    "text.parse_math": False,
    "font.size": 8,
    "text.color": TEXT_COLOR,
    "axes.edgecolor": "#b8bec7",
    "axes.labelcolor": MUTED_COLOR,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": GRID_COLOR,
    "xtick.color": MUTED_COLOR,
    "ytick.color": MUTED_COLOR,
    "legend.frameon": False,
    "svg.hashsalt": "leitai",
}


class Chart(Figure):
    """A figure that a notebook displays, whether or not pyplot is in use."""

    def __init__(self, height_inches: float) -> None:
        super().__init__(figsize=(CHART_WIDTH_INCHES, height_inches), layout="constrained")

    def image(self, image_format: ImageFormat, dpi: int = 200) -> bytes:
        """Render the chart as an image file. An SVG has its text as outlines, and needs no font."""
        buffer = BytesIO()
        self.savefig(buffer, format=image_format, dpi=dpi, metadata={"Date": None})
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.image("png", 110)


@contextmanager
def apply_chart_style(fonts: FontSelection) -> Iterator[None]:
    """Replace the user's Matplotlib settings, which could run TeX on a model's name, with ours."""
    rc_params = _RC_PARAMS | {"font.family": list(fonts.families)}
    with style.context(["default", rc_params]), warnings.catch_warnings():
        # `FontSelection.warning` reports missing glyphs once, with the font to install.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def get_image_format(path: Path) -> ImageFormat:
    """Return the image format that the extension of `path` specifies."""
    if path.suffix.lower() not in (".png", ".svg"):
        raise InputError(
            "{path}: the chart's file extension must be .png or .svg.",
            code="invalid_chart_extension",
            path=path,
        )
    return "png" if path.suffix.lower() == ".png" else "svg"


def format_labels(names: Sequence[str], width: int = 36) -> list[str]:
    """Escape `names`, and truncate them in the middle to at most `width` columns.

    Names that would become identical are truncated near their start, which keeps more of their end.
    """
    escaped_names = list(map(escape_control_characters, names))
    labels = [_truncate_middle(name, width // 2, width) for name in escaped_names]
    count_by_label = Counter(labels)
    return [
        label if count_by_label[label] == 1 else _truncate_middle(name, 3, width)
        for name, label in zip(escaped_names, labels, strict=True)
    ]


def _truncate_middle(name: str, head_width: int, width: int) -> str:
    if cell_len(name) <= width:
        return name
    head, tail = name[:head_width], name[-width:]
    while cell_len(head) > head_width:
        head = head[:-1]
    while cell_len(head + tail) >= width:
        tail = tail[1:]
    return f"{head}…{tail}"


def add_margin_labels(
    axes: Axes, names: Sequence[str], points: Sequence[tuple[float, float]], colors: Sequence[str]
) -> None:
    """Label `points` with `names` in the right margin, spaced apart and joined by leader lines."""
    low, high = axes.get_ylim()
    target_heights = (np.array([y for _, y in points]) - low) / (high - low)
    order = target_heights.argsort()
    min_offsets = np.arange(len(order)) * min(0.055, 1 / len(order))
    pushed_up = np.maximum.accumulate(target_heights[order] - min_offsets)
    pushed_down = np.minimum.accumulate((target_heights[order] - min_offsets)[::-1])[::-1]
    heights = ((pushed_up + pushed_down) / 2).clip(0, 1 - min_offsets[-1]) + min_offsets
    for index, height in zip(order.tolist(), heights, strict=True):
        leader_line = {"arrowstyle": "-", "color": colors[index], "lw": 0.6, "relpos": (0, 0.5)}
        axes.annotate(
            names[index],
            points[index],
            (1.04, height),
            textcoords="axes fraction",
            va="center",
            arrowprops=leader_line | {"patchA": None},
        )
