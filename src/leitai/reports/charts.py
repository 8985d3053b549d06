"""The charts of a report, drawn with Matplotlib from a leaderboard and its analyses."""

import os
import warnings
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Final, Literal

import numpy as np
from matplotlib import colormaps, dates, ticker
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from leitai.core.errors import InputError
from leitai.rating.analysis import CategoryRates, HeadToHead, Network, Offer, Timeline
from leitai.rating.leaderboard import Leaderboard, Standing
from leitai.rating.scale import FloatArray
from leitai.reports.canvas import (
    BLUE,
    GRID_COLOR,
    MARKERS,
    MUTED_COLOR,
    ORANGE,
    SERIES_COLORS,
    TEXT_COLOR,
    Chart,
    add_margin_labels,
    apply_chart_style,
    format_labels,
    get_image_format,
)
from leitai.reports.fonts import select_fonts

HeatMapPanel = Literal["observed", "predicted", "votes"]

MAX_CHART_MODELS: Final = 300
MAX_LABELED_HEAT_MAP_MODELS: Final = 12
"""A heat map of up to this many models shows their names and the values of its cells."""
MAX_RADAR_MODELS: Final = 4
MAX_NETWORK_MODELS: Final = 12

_MAX_UNFILTERED_EDGES: Final = 20
_MAX_FRONTIER_LABELS: Final = 16
_WIN_RATE_COLORMAP: Final = colormaps["RdBu"].with_extremes(bad="#c9cdd3")
_VOTE_COUNT_COLORMAP: Final = ListedColormap(
    colormaps["Purples"](np.linspace(0.15, 0.8, 64)), bad="white"
)
_TITLE_BY_PANEL: Final = {
    "observed": "Observed win rate (%)",
    "predicted": "Predicted win rate (%)",
    "votes": "Votes",
}
_ARROW_STYLE: Final[dict[str, Any]] = {
    "arrowstyle": "-|>",
    "mutation_scale": 9,
    "shrinkA": 9,
    "shrinkB": 10,
}
_EDGE_STYLE_BY_LABEL: Final[dict[str, dict[str, Any]]] = {
    "Leads, not significantly": {"color": "#9aa1ab", "lw": 0.8, "ls": (0, (3, 2))},
    "Significant win": {"color": BLUE, "lw": 1.2},
    "Significant upset": {"color": ORANGE, "lw": 1.6},
    "Part of a cycle": {"color": TEXT_COLOR, "lw": 2.4},
    "Significant win, implied by other arrows": {"color": "#cfe3f0", "lw": 0.7},
}
# Indices into `_EDGE_STYLE_BY_LABEL`.
_INSIGNIFICANT_EDGE, _SIGNIFICANT_EDGE, _UPSET_EDGE, _CYCLE_EDGE, _IMPLIED_EDGE = range(5)


def plot_leaderboard(leaderboard: Leaderboard, path: str | os.PathLike[str] | None) -> Chart:
    """Draw the ratings and intervals of `leaderboard`, and save the chart if `path` is not None."""
    if not leaderboard.models:
        raise InputError("The leaderboard has no models to plot.", code="no_models_to_plot")
    standings = leaderboard.models[:MAX_CHART_MODELS]
    fonts = select_fonts("".join(standing.model for standing in standings))
    if fonts.warning:
        warnings.warn(fonts.warning, stacklevel=3)
    with apply_chart_style(fonts):
        chart = draw_intervals_chart(standings)
        if path is not None:
            Path(path).write_bytes(chart.image(get_image_format(Path(path))))
    return chart


def draw_intervals_chart(standings: Sequence[Standing], row_slice: slice = slice(None)) -> Chart:
    """Draw the ratings and 95% intervals of `standings[row_slice]`, on an axis scaled to them."""
    visible_standings = standings[row_slice]
    names = format_labels([standing.model for standing in standings])[row_slice]
    has_controlled_ratings = any(standing.controlled_rating is not None for standing in standings)
    row_height = 0.3 if len(standings) <= 12 else 0.19 if has_controlled_ratings else 0.16
    chart = Chart(1 + len(visible_standings) * row_height)
    axes = chart.subplots()
    series = [
        ("Rating", "", False, BLUE, "o"),
        ("Provisional", "", True, MUTED_COLOR, "x"),
        ("Style-controlled", "controlled_", False, ORANGE, "D"),
    ]
    x_extents: list[float] = []
    for label, prefix, is_provisional, color, marker in series:
        shift = has_controlled_ratings * (0.18 if prefix else -0.18)
        rows = [
            (
                row + shift,
                *(getattr(standing, prefix + name) for name in ("rating", "lower", "upper")),
            )
            for row, standing in enumerate(visible_standings)
            if standing.provisional == is_provisional
            and (not prefix or standing.controlled_rating is not None)
        ]
        if rows:
            y, x, low, high = zip(*rows, strict=True)
            axes.hlines(y, low, high, color=color, lw=1.4, alpha=0.7)
            axes.plot(x, y, marker, color=color, ms=3 if prefix else 3.6, label=label)
            # Provisional intervals may extend past the axis, so that the others stay legible.
            x_extents += x if is_provisional and x_extents else low + high

    for row, standing in enumerate(visible_standings):
        if row % 2 == 0:
            axes.axhspan(row - 0.5, row + 0.5, color=GRID_COLOR, alpha=0.35, lw=0, zorder=0)
        if row and standing.group != visible_standings[row - 1].group:
            axes.axhline(row - 0.5, color=MUTED_COLOR, lw=0.7, ls="--")
    margin = max((max(x_extents) - min(x_extents)) * 0.03, 1)
    axes.set(
        xlim=(min(x_extents) - margin, max(x_extents) + margin),
        ylim=(len(visible_standings) - 0.5, -0.5),
    )
    axes.set_xlabel("Rating, with its 95% interval")
    axes.set_yticks(
        range(len(visible_standings)),
        names,
        color=TEXT_COLOR,
        size=8 if len(standings) <= 30 else 7,
    )
    axes.tick_params(length=0, labeltop=len(visible_standings) > 25)
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.grid(axis="x")
    if has_controlled_ratings or any(standing.provisional for standing in visible_standings):
        chart.legend(loc="outside upper right", ncols=3)
    return chart


def draw_timeline_chart(timeline: Timeline) -> Chart:
    """Draw the rating history of the top models that have one, up to one for each series color."""
    chart = Chart(3.3)
    axes = chart.subplots()
    x = np.array(timeline.votes, float)
    if timeline.axis == "time":
        x = dates.date2num(list(map(datetime.fromisoformat, timeline.times)))  # type: ignore[no-untyped-call]
        locator = dates.AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        formats = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"]
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, formats=formats))  # type: ignore[no-untyped-call]
        axes.set_xlabel("Time (UTC)")
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.set_xlabel("Votes, in input order")
    ratings = np.array(timeline.ratings, float)
    visible_rows = np.flatnonzero(~np.isnan(ratings[:, -1]))[: len(SERIES_COLORS)]
    for row, color, marker in zip(visible_rows, SERIES_COLORS, MARKERS, strict=False):
        axes.plot(x, ratings[row], color=color, marker=marker, ms=2.8, lw=1.3)
    axes.margins(x=0.01)
    axes.set_ylabel("Rating")
    axes.grid(axis="y")
    names = format_labels([timeline.models[row] for row in visible_rows], 30)
    add_margin_labels(
        axes, names, [(x[-1], ratings[row, -1]) for row in visible_rows], SERIES_COLORS
    )
    return chart


def draw_heat_maps(head_to_head: HeadToHead, panels: Sequence[HeatMapPanel]) -> Chart:
    """Draw `panels` of `head_to_head` side by side, with columns numbered like the rows."""
    n = len(head_to_head.models)
    is_labeled = n <= MAX_LABELED_HEAT_MAP_MODELS
    chart = Chart(min(1.1 + 0.3 * n, 3.6) if is_labeled else 3.9)
    panel_axes = chart.subplots(1, max(len(panels), 2), sharey=True)
    for axes in panel_axes[len(panels) :]:
        axes.set_visible(False)
    for axes, panel in zip(panel_axes, panels, strict=False):
        values = np.array(getattr(head_to_head, panel), float)
        if panel == "votes":
            values[values == 0] = np.nan
            max_count = np.nanmax(values, initial=10)
            colormap = _VOTE_COUNT_COLORMAP
            norm: Normalize = LogNorm(np.nanmin(values, initial=max_count / 10), max_count)
        else:
            values *= 100
            # Close win rates are all white on a 0-100 scale, so labeled maps use a narrower one.
            max_lead = (
                np.nanmax(
                    np.array([head_to_head.observed, head_to_head.predicted], float), initial=0.6
                )
                - 0.5
            )
            half_range = min(140 * max_lead, 50) if is_labeled else 50
            colormap, norm = _WIN_RATE_COLORMAP, Normalize(50 - half_range, 50 + half_range)  # type: ignore[assignment]
        image = axes.imshow(
            values,
            cmap=colormap,
            norm=norm,
            extent=(0.5, n + 0.5, n + 0.5, 0.5),
            aspect="auto",
            interpolation="none",
        )
        axes.set_title(_TITLE_BY_PANEL[panel])
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        if is_labeled:
            _annotate_cells(axes, values, image.to_rgba(values))
            axes.set_xticks(range(1, n + 1))
            axes.set_xlabel("Opponent's number")
        else:
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(ticker.MaxNLocator(7, steps=[1, 2, 5, 10], integer=True))
            axes.set_xlabel("Opponent's position")
            colorbar = chart.colorbar(image, location="bottom", aspect=35, format="{x:,.0f}")
            colorbar.ax.xaxis.set_minor_locator(ticker.NullLocator())
            colorbar.ax.spines[:].set_visible(False)
    if is_labeled:
        names = [f"{i}. {name}" for i, name in enumerate(format_labels(head_to_head.models, 26), 1)]
        panel_axes[0].set_yticks(range(1, n + 1), names, color=TEXT_COLOR, size=7)
    else:
        panel_axes[0].set_ylabel("Position on the leaderboard")
    return chart


def _annotate_cells(axes: Axes, values: FloatArray, cell_colors: FloatArray) -> None:
    n = len(values)
    font_size = 8 if n <= 7 else 6
    for i, j in np.argwhere(~np.isnan(values)).tolist():
        value, is_dark = values[i, j], cell_colors[i, j, :3] @ [0.3, 0.59, 0.11] < 0.5
        text = ticker.EngFormatter(places=0, sep="")(value)
        color = "white" if is_dark else TEXT_COLOR
        axes.text(
            j + 1, i + 1, text, ha="center", va="center", size=font_size, c=color, in_layout=False
        )
    edges = np.arange(1, n) + 0.5
    axes.hlines(edges, 0.5, n + 0.5, color="white", lw=1)
    axes.vlines(edges, 0.5, n + 0.5, color="white", lw=1)


def draw_radar_chart(rates: CategoryRates) -> Chart:
    """Draw the category win rates of the top models, with a gap where a model has no vote."""
    chart = Chart(3.9)
    axes = chart.add_subplot(polar=True, theta_offset=np.pi / 2, theta_direction=-1)
    angles = np.linspace(0, 2 * np.pi, len(rates.categories) + 1)
    polygons = []
    for observed, color, marker in zip(
        rates.observed[:MAX_RADAR_MODELS], SERIES_COLORS, MARKERS, strict=False
    ):
        radii = np.array([*observed, observed[0]], float)
        polygons += axes.plot(
            angles, radii, color=color, marker=marker, ms=4, lw=1.4, clip_on=False
        )
    axes.set_ylim(0, 1)
    axes.set_yticks(
        [0.25, 0.5, 0.75, 1], ["25%", "50%", "75%", "100%"], color=MUTED_COLOR, size=6.5
    )
    axes.set_rlabel_position(np.degrees(angles[1]) / 2)  # type: ignore[attr-defined]
    axes.set_xticks(angles[:-1], format_labels(rates.categories, 22), color=TEXT_COLOR)
    axes.tick_params(axis="x", pad=0)
    for label, side in zip(axes.get_xticklabels(), np.sin(angles).round(1), strict=False):
        label.set_horizontalalignment("left" if side > 0 else "right" if side < 0 else "center")
    chart.legend(
        polygons,
        format_labels(rates.models[:MAX_RADAR_MODELS]),
        loc="outside lower center",
        ncols=2,
    )
    return chart


def draw_network_chart(network: Network, cycles: Sequence[Sequence[str]]) -> Chart:
    """Draw the win graph clockwise from the top, and highlight the edges of `cycles`.

    With more than `_MAX_UNFILTERED_EDGES` edges, those outside the backbone are faded or omitted.
    """
    n, is_crowded = len(network.models), len(network.edges) > _MAX_UNFILTERED_EDGES
    chart = Chart(3.9 if n > 4 else 2.9)
    axes = chart.subplots()
    angles = np.arange(n) * 2 * np.pi / n
    position_by_model = {
        model: (np.sin(angle), np.cos(angle))
        for model, angle in zip(network.models, angles, strict=True)
    }
    cycle_edges = {(cycle[i - 1], model) for cycle in cycles for i, model in enumerate(cycle)}
    edge_styles, used_kinds = list(_EDGE_STYLE_BY_LABEL.items()), set()
    for edge in network.edges:
        is_redundant = is_crowded and not edge.backbone
        if (edge.winner, edge.loser) in cycle_edges:
            kind = _CYCLE_EDGE
        elif edge.clear and edge.upset:
            kind = _UPSET_EDGE
        elif edge.clear:
            kind = _IMPLIED_EDGE if is_redundant else _SIGNIFICANT_EDGE
        elif is_redundant:
            continue
        else:
            kind = _INSIGNIFICANT_EDGE
        used_kinds.add(kind)
        start, end = position_by_model[edge.winner], position_by_model[edge.loser]
        # Implied edges are drawn below all others.
        zorder = 0 if kind == _IMPLIED_EDGE else 1 + kind
        style = _ARROW_STYLE | edge_styles[kind][1]
        axes.add_patch(FancyArrowPatch(start, end, zorder=zorder, **style))
    names = format_labels(network.models, 30)
    for number, (name, (x, y)) in enumerate(zip(names, position_by_model.values(), strict=True), 1):
        axes.plot(x, y, "o", ms=15, mfc="white", mec=TEXT_COLOR, mew=0.9, zorder=5, clip_on=False)
        axes.text(x, y, str(number), ha="center", va="center_baseline", size=7, zorder=6)
        side = int(np.sign(round(x, 3)))
        axes.annotate(
            name,
            (x, y),
            (12 * side, 5 * y if side else 15 * y),
            textcoords="offset points",
            ha=("center", "left", "right")[side],
            va="center",
        )
    axes.set(
        xlim=(-1.1, 1.1), ylim=(min(y for _, y in position_by_model.values()) - 0.1, 1.1), aspect=1
    )
    axes.set_axis_off()
    legend_entries = [edge_styles[kind] for kind in sorted(used_kinds)]
    handles = [Line2D([], [], label=name, **style) for name, style in legend_entries]
    chart.legend(handles=handles, loc="outside lower center", ncols=3, fontsize=7)
    return chart


def draw_frontier_chart(points: Sequence[Offer], axis_label: str) -> Chart:
    """Draw rating against amount. Only the frontier is labeled if there are many `points`."""
    chart = Chart(3.2)
    axes = chart.subplots()
    frontier = [point for point in points if point.on_frontier]
    dominated = [point for point in points if not point.on_frontier]
    for series, color, style in (
        (dominated, MUTED_COLOR, {"ls": "", "mfc": "white", "label": "Others"}),
        (frontier, BLUE, {"drawstyle": "steps-post", "label": "Frontier"}),
    ):
        if series:
            x = [point.amount for point in series]
            low, high = zip(*((point.lower, point.upper) for point in series), strict=True)
            axes.vlines(x, low, high, color=color, lw=0.8, alpha=0.45)
            y = [point.rating for point in series]
            axes.plot(x, y, marker="o", ms=4.5, color=color, **style)  # type: ignore[arg-type]
    if 0 < points[0].amount * 30 < points[-1].amount:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    axes.set(xlabel=axis_label, ylabel="Rating")
    labeled_points = (
        points if len(points) <= _MAX_FRONTIER_LABELS else frontier[-_MAX_FRONTIER_LABELS:]
    )
    if labeled_points:
        coordinates = [(point.amount, point.rating) for point in labeled_points]
        add_margin_labels(
            axes,
            format_labels([point.model for point in labeled_points], 30),
            coordinates,
            ["#c5cad2"] * len(labeled_points),
        )
    chart.legend(loc="outside upper left", ncols=2)
    return chart
