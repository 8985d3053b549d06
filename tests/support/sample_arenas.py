"""Arenas with data for every chart: one with names that need escaping, and two of public votes."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import polars as pl
from sqlalchemy import insert

from leitai.core.records import Answer, Prompt, Reply
from leitai.formats.votes import read_votes
from leitai.runtime.catalog_sync import ensure_version_ids
from leitai.store.battles import (
    BattleSide,
    serialize_answer,
    serialize_prompt,
    upsert_answer_scores,
)
from leitai.store.tables import answers, prompts
from leitai.votes.file_import import import_votes
from tests.support.mock_provider import MockProviderServer
from tests.support.runs import JUDGE_TOML, generate_mock_reply
from tests.support.servers import ThreadedServer, wait_until

SCRIPT_TAG_MODEL, RICH_TEXT_MODEL, FORMULA_MODEL = MODEL_NAMES = (
    "<script>alert(1)</script>",
    "org/{a|b} 模型",
    "$x_1$ =1+1",
)
CATEGORIES = ("code", "<b>law</b>", "写作", "maths")
START_TIME = datetime(2026, 3, 1, tzinfo=UTC)


def build_showcase_toml(provider_url):
    """Return a configuration with the three `MODEL_NAMES`, a judge, and three arenas."""
    model_tables = "".join(
        f'[models.{json.dumps(name, ensure_ascii=False)}]\nprovider = "lab"\nmodel = "{model}"\n'
        f'system_prompt = "Secret orders"\noutput_price = {price}\ntags.size = "{size}"\n'
        for name, model, price, size in zip(
            MODEL_NAMES,
            ("alpha", "beta", "gamma"),
            (30, 40, 2),
            ("big", "big", "small"),
            strict=True,
        )
    )
    return (
        f'[providers.lab]\nbase_url = "{provider_url}"\n{model_tables}{JUDGE_TOML}'
        "[arenas.main]\nscore_weights = { rating = 2, cost = -1 }\n"
        "[arenas.llmfao]\nmodels = []\n[arenas.lmarena]\nmodels = []\n"
    )


def build_cyclic_votes():
    """Return 600 votes, ten per day. Each model beats the next, and the last beats the first."""
    votes = []
    for n in range(600):
        pair_index, round_index = n % 3, n // 3
        model_a_wins = (
            round_index * 7 % 20 < (18, 16, 14)[pair_index] - (round_index % 4 == pair_index) * 3
        )
        winner = "model_a" if model_a_wins else "model_b"
        votes.append(
            {
                "model_a": MODEL_NAMES[pair_index],
                "model_b": MODEL_NAMES[(pair_index + 1) % 3],
                "winner": "tie" if round_index % 25 == 0 else winner,
                "category": CATEGORIES[round_index % 4],
                "language": "zh" if round_index % 5 == 0 else "en",
                "time": (START_TIME + timedelta(days=n / 10)).isoformat(),
                "prompt": f"请解释第 {n} 题" if round_index % 5 == 0 else f"Explain item {n}",
                "response_a": "An answer. " * (1 + n % 7),
                "response_b": "**Another** answer. " * (1 + n % 4),
            }
        )
    return votes


def start_run_and_wait(admin, **request):
    """Start a run with the judge `referee` and the fields in `request`, and wait for its end."""
    run = admin.request_json("POST", "/runs", {"judge": "referee", **request})
    wait_until(lambda: admin.request_json("GET", f"/runs/{run['id']}")["status"] == "done", 60)


@contextmanager
def start_showcase_server(directory):
    """Yield a server whose main arena has the cyclic votes, and verdicts on 12 prompts."""
    with MockProviderServer(generate_mock_reply) as mock_provider:
        (directory / "leitai.toml").write_text(
            build_showcase_toml(mock_provider.url), encoding="utf-8"
        )
        with ThreadedServer(directory) as server:
            admin = server.create_client("admin")
            admin.request_json("POST", "/votes", build_cyclic_votes())
            questions = [
                {"prompt": f"Question {n}", "category": CATEGORIES[n % 4]} for n in range(12)
            ]
            start_run_and_wait(admin, prompts=questions)
            yield server


def import_lmarena_votes(server, reference_data_directory):
    """Import 1.67 million votes on 129 models, as totals without times."""
    with server.open_test_site() as site, site.datastore.begin_transaction() as transaction:
        votes = read_votes(reference_data_directory / "arena-2024/counts.csv")
        import_votes(transaction, site.datastore.catalog.get_arena("lmarena"), votes)


def import_llmfao_votes(server, reference_data_directory):
    """Import the crowd votes on 59 models, with prompt texts and types, and answer latencies."""
    directory = reference_data_directory / "llmfao"
    prompt_row_by_id = {
        str(row["id"]): row for row in pl.read_ndjson(directory / "prompts.jsonl").to_dicts()
    }
    results = pl.read_ndjson(directory / "results.jsonl", infer_schema_length=None).to_dicts()
    answer_texts = {(result["name"], str(result["prompt"])): result["result"] for result in results}
    votes = read_votes(directory / "crowd-comparisons.csv")
    prompt_ids = votes["prompt_id"].to_list()
    votes = votes.with_columns(
        pl.Series(
            "category",
            [prompt_row_by_id[prompt_id]["type"] for prompt_id in prompt_ids],
            pl.Categorical,
        ),
        pl.Series("prompt", [prompt_row_by_id[prompt_id]["text"] for prompt_id in prompt_ids]),
        *(
            pl.Series(
                f"response_{side}",
                map(answer_texts.get, zip(votes[f"model_{side}"], prompt_ids, strict=True)),
            )
            for side in "ab"
        ),
    )
    with server.open_test_site() as site, site.datastore.begin_transaction() as transaction:
        arena = site.datastore.catalog.get_arena("llmfao")
        import_votes(transaction, arena, votes)
        version_id_by_model = ensure_version_ids(
            transaction.connection, site.datastore.catalog, set(votes["model_a"]), 0
        )
        for result in results:
            if result["name"] in version_id_by_model and (
                prompt_row := prompt_row_by_id.get(str(result["prompt"]))
            ):
                prompt = Prompt((prompt_row["text"],), categories=(prompt_row["type"],))
                _insert_answer_with_latency(
                    transaction.connection,
                    arena.id,
                    prompt,
                    version_id_by_model[result["name"]],
                    result,
                )


def _insert_answer_with_latency(connection, arena_id, prompt, version_id, result):
    answer = Answer((Reply(result["result"]),))
    prompt_row = {"arena_id": arena_id, **serialize_prompt(prompt)}
    prompt_id = connection.scalar(insert(prompts).returning(prompts.c.id), prompt_row)
    answer_row = {
        "prompt_id": prompt_id,
        "version_id": version_id,
        "origin": "import",
        "sampling": {},
    }
    answer_id = connection.scalar(
        insert(answers).returning(answers.c.id), answer_row | {"body": serialize_answer(answer)}
    )
    side = BattleSide(answer_id, version_id, answer)
    upsert_answer_scores(connection, arena_id, side, {"latency": result["duration"] / 1000})
