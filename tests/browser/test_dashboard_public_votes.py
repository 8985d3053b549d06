"""Dashboard charts and their links on 59 and 129 models, checked against the source files."""

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.support.browser_actions import open_as_admin
from tests.support.browser_charts import (
    GREEN,
    ORANGE,
    click_and_read_battle_list,
    get_center,
    hover_for_tooltip,
    locate_figure,
    locate_label,
    locate_marks,
    read_battle_list,
    read_chart_table,
)
from tests.support.sample_arenas import (
    import_llmfao_votes,
    import_lmarena_votes,
    start_showcase_server,
)

pytestmark = pytest.mark.slow

HEAT_MAP_TITLES = ("Observed win rate", "Predicted win rate", "Votes for each pair")


@pytest.fixture(scope="module")
def server(tmp_path_factory, reference_data_directory):
    with start_showcase_server(tmp_path_factory.mktemp("public")) as server:
        import_llmfao_votes(server, reference_data_directory)
        import_lmarena_votes(server, reference_data_directory)
        yield server


@pytest.fixture(scope="module")
def source_votes(reference_data_directory):
    """Return the rows of each data set by arena name, read without Leitai."""
    crowd_votes = pl.read_csv(reference_data_directory / "llmfao/crowd-comparisons.csv")
    prompt_categories = pl.read_ndjson(reference_data_directory / "llmfao/prompts.jsonl").select(
        prompt="id", category="type"
    )
    crowd_votes = crowd_votes.join(prompt_categories, on="prompt", maintain_order="left")
    return {
        "llmfao": crowd_votes.select("category", model_a="left", model_b="right", count=1),
        "lmarena": pl.read_csv(reference_data_directory / "arena-2024/counts.csv"),
    }


def count_votes(rows, *models):
    """Count the votes in `rows` that involve all of `models`."""
    for model in models:
        rows = rows.filter((pl.col("model_a") == model) | (pl.col("model_b") == model))
    return rows["count"].sum()


@pytest.mark.parametrize(
    ("arena_name", "top_model", "opponent"),
    [("llmfao", "GPT 4", "command"), ("lmarena", "chatgpt-4o-latest", "gpt-4o-2024-05-13")],
)
def test_ratings_heat_maps_and_win_graph_link_to_their_battles(
    server, page, source_votes, arena_name, top_model, opponent
):
    open_as_admin(page, server, f"/dashboard?arena={arena_name}")
    rows = source_votes[arena_name]
    expect(locate_marks(page, "Ratings")).to_have_count(20)
    expect(locate_marks(page, "Ratings", ORANGE)).to_have_count(20 if arena_name == "llmfao" else 0)
    filters, vote_count = click_and_read_battle_list(
        page, *get_center(locate_marks(page, "Ratings").first)
    )
    assert (filters["model"], filters["arena"], vote_count) == (
        top_model,
        arena_name,
        count_votes(rows, top_model),
    )

    for title in HEAT_MAP_TITLES:
        # A model's first label is its row header, and its last label is its column header.
        y = get_center(locate_label(page, title, top_model).first)[1]
        x = locate_label(page, title, opponent).last.bounding_box()["x"] + 5
        expect(hover_for_tooltip(page, x, y)).to_have_text(f"{top_model} against {opponent}")
        assert (
            click_and_read_battle_list(page, x, y)[1] == count_votes(rows, top_model, opponent) > 0
        )

    edge = locate_marks(page, "Who beats whom", color_attribute="stroke").last
    edge.scroll_into_view_if_needed()
    midpoint = edge.evaluate(
        """(path) => {
            const midpoint = path.getPointAtLength(path.getTotalLength() / 2);
            const { x, y } = midpoint.matrixTransform(path.getScreenCTM());
            return [x, y];
        }"""
    )
    filters, vote_count = click_and_read_battle_list(page, *midpoint)
    assert vote_count == count_votes(rows, filters["model"], filters["opponent"]) > 0


def test_llmfao_charts_match_the_published_ratings_and_vote_counts(
    server, page, source_votes, reference_data_directory
):
    open_as_admin(page, server, "/dashboard?arena=llmfao")
    rows = source_votes["llmfao"]
    page.get_by_label("Models shown").select_option(label="All 59")
    expect(locate_marks(page, "Ratings", GREEN)).to_have_count(59)
    displayed_ratings = {
        row[0]: int(row[1].split()[0]) for row in read_chart_table(page, "Ratings")[1:]
    }
    published_ratings = pl.read_csv(reference_data_directory / "llmfao/expected.csv").select(
        "model", "bradley_terry"
    )
    assert displayed_ratings == pytest.approx(dict(published_ratings.rows()), abs=1)
    page.get_by_label("Models shown").select_option(label="Top 10")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)

    filters, vote_count = click_and_read_battle_list(
        page, *get_center(locate_marks(page, "Rating over time").nth(4))
    )
    assert vote_count == count_votes(rows.head(int(filters["first"])), "GPT 4") < 158
    filters, vote_count = click_and_read_battle_list(
        page, *get_center(locate_marks(page, "Win rate by category").first)
    )
    assert (filters["category"], vote_count) == (
        "reflexion",
        count_votes(rows.filter(category="reflexion"), "GPT 4"),
    )
    filters, vote_count = click_and_read_battle_list(
        page, *get_center(locate_marks(page, "Rating against cost and latency").last)
    )
    assert (filters["model"], vote_count) == ("GPT 4", 158)

    locate_figure(page, "Leaderboard for each category").get_by_role(
        "link", name="knowledge"
    ).click()
    knowledge_rows = rows.filter(category="knowledge")
    expect(page.get_by_text(f"{len(knowledge_rows):,} votes · 59 models")).to_be_visible()
    page.get_by_label("Category", exact=True).select_option("instruct")
    category_leaderboards = locate_figure(page, "Leaderboard for each category")
    expect(category_leaderboards.get_by_role("heading", level=3)).to_contain_text(["instruct"])
    category_leaderboards.get_by_role("link").nth(1).click()
    filters, vote_count = read_battle_list(page)
    assert vote_count == count_votes(rows.filter(category="instruct"), filters["model"]) > 0
    page.get_by_role("list", name="Battles").get_by_role("link").first.click()
    expect(page.get_by_role("article")).to_have_count(2)


def test_all_129_models_fit_and_charts_report_data_missing_from_aggregated_votes(
    server, page, source_votes
):
    open_as_admin(page, server, "/dashboard?arena=lmarena&top=200")
    expect(page.get_by_text("1,670,250 votes · 129 models")).to_be_visible()
    expect(locate_marks(page, "Ratings")).to_have_count(129)
    expect(locate_figure(page, "Who beats whom").locator("[role=img] text")).to_have_count(129)
    expect(locate_figure(page, "Rating over time")).to_contain_text("totals with no dates")
    expect(locate_figure(page, "Win rate by category")).to_contain_text("no categories")
    expect(locate_figure(page, "Rating against cost and latency")).to_contain_text("input_price")
    canvas = locate_figure(page, "Predicted win rate").locator("canvas").first
    x, y = get_center(canvas)
    assert (
        canvas.bounding_box()["width"]
        <= locate_figure(page, "Predicted win rate").bounding_box()["width"]
    )
    filters, vote_count = click_and_read_battle_list(page, x + 150, y + 20)
    assert vote_count == count_votes(source_votes["lmarena"], filters["model"], filters["opponent"])
    page.goto(f"{server.url}/dashboard?arena=lmarena&since=2024-01-01")
    expect(page.get_by_text("No votes pass these filters")).to_be_visible()
