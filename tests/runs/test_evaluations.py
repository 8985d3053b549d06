"""`POST /evaluate`, through `leitai.Client`."""

from collections import Counter

from leitai.api.client_types import Task
from tests.support.mock_provider import MockResponse
from tests.support.review_data import lease_review_items, submit_item_review
from tests.support.servers import wait_until


def run_evaluation(client, *arguments, **fields):
    return client.wait_for_task(client.evaluate(*arguments, **fields), timeout=60)


def test_the_winner_refers_to_the_model_order_of_the_request(admin_client, mock_provider):
    mock_provider.set_responses("alpha", "Quality 9")
    mock_provider.set_responses("beta", "Quality 1")
    task = run_evaluation(admin_client, "alpha", "beta", "Hello", "llm_judge")
    reversed_task = run_evaluation(admin_client, "beta", "alpha", "Hello", "referee")
    assert (task["status"], task["winner"]) == ("done", "model_a")
    assert reversed_task["winner"] == "model_b"
    assert task.keys() == Task.__annotations__.keys()
    assert len(mock_provider.requests) == 4
    assert wait_until(lambda: admin_client.leaderboard(judge="referee")["votes"]) == 1
    task_without_rule = run_evaluation(admin_client, "alpha", "beta", "Hi", "rule_based")
    assert (task_without_rule["status"], task_without_rule["winner"]) == ("done", "tie")
    task_with_rule = run_evaluation(admin_client, "alpha", "beta", "Hey", "rules", reference="1")
    assert task_with_rule["winner"] == "model_b"


def test_an_experts_review_completes_a_human_evaluation(server, admin_client, mock_provider):
    mock_provider.set_responses("beta", "The good one")
    task = run_evaluation(admin_client, "alpha", "beta", "Hello", "human")
    assert (task["status"], task["winner"]) == ("awaiting_review", None)
    expert = server.create_client("expert")
    [item] = lease_review_items(expert)
    is_beta_on_side_a = str(item).index("The good one") < str(item).index("Quality")
    submit_item_review(expert, item, "model_a" if is_beta_on_side_a else "model_b")
    task = admin_client.task(task["id"])
    assert (task["status"], task["winner"], task["source"]) == ("done", "model_b", "human")


def test_a_task_fails_after_three_attempts_without_progress(admin_client, mock_provider):
    mock_provider.set_responses("beta", MockResponse(status=503))
    task = run_evaluation(admin_client, "alpha", "beta", "Hello", "rule_based")
    assert (task["status"], task["winner"]) == ("failed", None)
    assert "503" in task["error"]
    assert Counter(body["model"] for body in mock_provider.requests) == {"alpha": 1, "beta": 1 + 3}
