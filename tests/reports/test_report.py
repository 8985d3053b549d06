import base64
import re
from datetime import datetime, timedelta
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib import font_manager
from matplotlib.text import Text
from pypdf import PdfReader

import leitai
from leitai.formats.votes import read_votes
from leitai.rating.engine import rank_votes
from leitai.rating.options import RankOptions
from leitai.reports.canvas import apply_chart_style, format_labels
from leitai.reports.contents import build_report
from leitai.reports.export import save_report
from leitai.reports.fonts import select_fonts
from leitai.reports.narrative import format_conclusion

NAMES = ["<script>", "=1+1", "$x_1$", "_{nb} **b** -->", "通义千问"]
CATEGORIES = ["$\\oops$", "<b>", "写作"]
CHART_NAMES = {"intervals", "timeline", "head-to-head", "votes", "categories", "network"}


def simulate_votes(names, count=600):
    rng = np.random.default_rng(0)
    a = rng.integers(len(names), size=count)
    b = (a + rng.integers(1, len(names), size=count)) % len(names)
    return pl.DataFrame(
        {
            "model_a": np.array(names)[a],
            "model_b": np.array(names)[b],
            "winner": np.where(b - a > rng.logistic(size=count), "model_a", "model_b"),
            "category": rng.choice(CATEGORIES, count),
            "time": [datetime(2026, 1, 1) + timedelta(hours=hour) for hour in range(count)],
            "excluded": ["<i>spam" if row % 100 == 99 else None for row in range(count)],
        }
    )


def build_test_report(votes, scores=None, **options):
    votes, options = read_votes(votes), RankOptions(**options)
    return build_report("Title", "test", votes, rank_votes(votes, options, scores=scores), options)


def build_wins(*results):
    return [{"model_a": a, "model_b": b, "winner": "model_a", "count": n} for a, b, n in results]


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_html_is_self_contained_and_escapes_names(run_cli, tmp_path):
    simulate_votes(NAMES).write_csv(tmp_path / "votes.csv")
    options = ["--anchor", "=1+1=1500", "--charts", "out", "--chart-format", "svg"]
    result = run_cli("report", "votes.csv", "-o", "report.html", *options)
    assert result.stderr == "Wrote report.html.\n"
    page = ParsedPage(tmp_path / "report.html")
    assert {*NAMES, *CATEGORIES, "<i>spam", "1500"} <= set(page.texts)
    assert not page.tags & {"script", "link", "b", "i"}
    assert all(link.startswith(("#", "data:image/svg+xml")) for link in page.links)
    images = [base64.b64decode(link.partition(",")[2]) for link in page.links if link[0] != "#"]
    assert len(images) == len(CHART_NAMES)
    assert {path.stem for path in (tmp_path / "out").glob("*.svg")} == CHART_NAMES
    for image in images:
        assert not [tag for tag in ElementTree.fromstring(image).iter() if "script" in tag.tag]
        assert b"LastResort" not in image
    assert b"NotoSansCJK" in images[0]


def test_pdf_contains_names_verbatim(tmp_path):
    scores = {name: {f"score_number_{n}": 0.5 for n in range(14)} for name in NAMES}
    assert save_report(build_test_report(simulate_votes(NAMES), scores), tmp_path / "r.pdf") is None
    pages = PdfReader(tmp_path / "r.pdf").pages
    # pypdf puts a NUL before each character of a CFF font.
    text = "\n".join(page.extract_text() for page in pages).replace("\0", "")
    assert text.index("<script> is rated best") < text.index("Rating") < text.index("Method")
    assert all(name in text for name in [*NAMES, *CATEGORIES, *scores["=1+1"]])
    assert sum(len(page.images) for page in pages) == len(CHART_NAMES)


def test_charts_never_parse_names_as_tex_regardless_of_user_settings():
    scores = {name: {"cost": 10.0**-n, "latency": n} for n, name in enumerate(NAMES)}
    report = build_test_report(simulate_votes(NAMES), scores)
    assert {block.name for block in report.chart_blocks} == CHART_NAMES | {"cost", "latency"}
    with matplotlib.rc_context({"text.usetex": True}), apply_chart_style(select_fonts(report.text)):
        for block in report.chart_blocks:
            chart = block.draw()
            chart.draw_without_rendering()
            texts = [text for text in chart.findobj(Text) if "$" in text.get_text()]
            assert any("$x_1$" in text.get_text() for text in texts), block.name
            assert not any(text.get_parse_math() or text.get_usetex() for text in texts)
            assert not any("mathdefault" in text.get_text() for text in texts)


def test_missing_font_is_reported_and_is_found_after_installation(monkeypatch, tmp_path):
    manager, leaderboard = font_manager.fontManager, leitai.rank(simulate_votes(NAMES))
    bundled_fonts = [
        font for font in manager.ttflist if font.fname.startswith(matplotlib.get_data_path())
    ]
    monkeypatch.setattr(manager, "ttflist", bundled_fonts)
    with monkeypatch.context() as without_system_fonts:
        without_system_fonts.setattr(font_manager, "findSystemFonts", list)
        with pytest.warns(UserWarning, match="fonts-noto-cjk"):
            leaderboard.plot()
        report = build_test_report(build_wins(("通义", "b", 5)))
        assert "fonts-noto-cjk" in save_report(report, tmp_path / "r.pdf")
    assert select_fonts("通义").warning is None


def test_leaderboard_plot_draws_and_saves_the_ratings(tmp_path):
    leaderboard = leitai.rank(simulate_votes(NAMES))
    figure = leaderboard.plot(tmp_path / "board.png")
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == NAMES
    assert list(figure.axes[0].lines[0].get_xdata()) == [
        standing.rating for standing in leaderboard
    ]
    assert (tmp_path / "board.png").read_bytes()[:4] == figure._repr_png_()[:4] == b"\x89PNG"
    with pytest.raises(leitai.InputError, match=r"\.png or \.svg"):
        leaderboard.plot(tmp_path / "board.gif")


def test_long_names_are_truncated_and_stay_distinct():
    names = [f"some-organisation/a-long-family-name-{size}-instruct-v2" for size in ("7b", "70b")]
    labels = format_labels([*names, "short"], 24)
    assert len(set(labels)) == 3 and max(map(len, labels)) <= 24 and labels[2] == "short"


@pytest.mark.parametrize(
    ("results", "expected_pattern"),
    [
        ([("a", "b", 80), ("b", "a", 20)], "a is rated best of the 2 models:"),
        (
            [("a", "b", 11), ("b", "a", 9)],
            "no clear winner.*lead over b is not statistically significant",
        ),
        ([("a", "b", 3)], "too few votes"),
        ([("a", "b", 80), ("b", "a", 20), ("c", "d", 30)], "2 models that can be compared"),
    ],
)
def test_conclusion_matches_the_significance_of_the_lead(results, expected_pattern):
    assert re.search(expected_pattern, format_conclusion(leitai.rank(build_wins(*results))))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("votes", "options"),
    [
        ([{"model_a": "a", "model_b": "b", "winner": "tie"}], {}),
        ([{"model_a": "a", "model_b": "b", "winner": "tie"}] * 30, {"method": "davidson"}),
        (build_wins(("a", "b", 20), ("c", "d", 20), ("e", "a", 1)), {"method": "elo"}),
        (build_wins(("a\n\x1b[31m", "b" * 256, 20)), {"intervals": "bootstrap", "rounds": 20}),
        (simulate_votes(NAMES), {"by": "category", "screen": True, "baseline": "=1+1"}),
        (simulate_votes(NAMES).with_columns(source=pl.lit("referee")), {"category": "<b>"}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_edge_case_votes_produce_a_report_without_warnings(votes, options, tmp_path):
    save_report(build_test_report(votes, **options), tmp_path / "r.pdf")
    assert "Method" in [entry.title for entry in PdfReader(tmp_path / "r.pdf").outline]


@pytest.mark.slow
def test_arena_report_contains_judge_report_cards(run_cli, reference_data_directory, tmp_path):
    run_cli("import", *(reference_data_directory / "arena-2023").glob("*.json.gz"))
    assert ".html or .pdf" in run_cli("report", "-o", "report.docx", status=2).stderr
    run_cli("report", "-o", "report.html")
    text = "".join(ParsedPage(tmp_path / "report.html").texts)
    assert "gpt-4 is rated best of the 20 models" in text and "the arena main" in text
    assert "Agreement with human votes55.5%" in text and "Winners on side A86.3%" in text
