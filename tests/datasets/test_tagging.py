from tests.support.servers import wait_until
from tests.support.traffic import load_votes


def test_prompts_get_a_language_and_a_category_by_keyword_or_from_a_model(
    start_server, mock_provider
):
    def categorize_prompt(request):
        text = request["messages"][-1]["content"]
        return "**Law**" if "landlord" in text else "poetry"

    mock_provider.set_responses("sorter", categorize_prompt)
    arena_toml = """
        [arenas.main]
        models = ["alpha", "beta"]
        categorizer = "sorter"
        categories = { code = ["python", "函数"], law = [] }
    """
    server = start_server(models=("alpha", "beta", "sorter"), tables=arena_toml)
    voter = server.create_client()
    for prompt in (
        "请写一个排序函数",
        "Can my landlord keep the deposit?",
        "Are pythons dangerous to people?",
    ):
        voter.submit_vote(voter.create_answered_battle(prompt))

    wait_until(lambda: load_votes(server)["category"].null_count() == 0)
    tags = load_votes(server).select("language", "category").rows()
    assert tags == [("zh", "code"), ("en", "law"), ("en", "other")]
    assert voter.wait_for_leaderboard(votes=1, category="law")
