"""Time one job on one rating engine: `ENGINE JOB FILE` prints a line of JSON.

`rating_speed` runs this file with each engine's own interpreter. The peers use Python 3.14, which
has no `lazy import`, so each engine is imported inside the function that builds its job.
"""

import gc
import json
import sys
import time

STYLE_COLUMNS = ["length", "headers", "lists", "bold"]
BOOTSTRAP_ROUNDS = 1000


def build_leitai_job(job, table):
    from leitai import rank

    options = {
        "ratings": {},
        "style": {"covariates": STYLE_COLUMNS},
        "bootstrap": {"intervals": "bootstrap", "rounds": BOOTSTRAP_ROUNDS},
        "elo": {"method": "elo", "k": 4, "k_new": 4, "provisional": 0},
    }[job]
    return lambda: {standing.model: standing.rating for standing in rank(table, **options).models}


def build_arena_rank_job(job, table):
    from arena_rank.models.bradley_terry import BradleyTerry
    from arena_rank.models.contextual_bradley_terry import ContextualBradleyTerry
    from arena_rank.utils.data_utils import ContextualPairDataset, PairDataset

    def compute_ratings():
        if job == "style":
            # With its default penalty and reweighting, it would fit a different model from Leitai.
            votes = ContextualPairDataset.from_pandas(table, STYLE_COLUMNS, reweighted=False)
            model = ContextualBradleyTerry(len(votes.competitors), len(STYLE_COLUMNS), reg=0.0)
        else:
            votes = PairDataset.from_pandas(table)
            model = BradleyTerry(len(votes.competitors))
        result = model.compute_ratings_and_cis(votes)
        result["rating_lower"].tolist()  # JAX is asynchronous, so wait for the intervals.
        return dict(zip(result["competitors"], result["ratings"].tolist(), strict=True))

    return compute_ratings


def build_arenakit_job(job, table):
    from arenakit import Arena, Battle, bootstrap, to_elo

    # arenakit does not accept a table. Building its records is not timed.
    rows = zip(table["model_a"], table["model_b"], table["winner"], strict=True)
    arena = Arena([Battle(model_a=a, model_b=b, winner=winner) for a, b, winner in rows])

    def compute_ratings():
        ratings = to_elo(bootstrap(arena, n_resamples=BOOTSTRAP_ROUNDS).point)
        return dict(zip(arena.models, ratings.tolist(), strict=True))

    return compute_ratings


def build_evalica_job(job, table):
    from evalica import Winner, elo

    winner_by_label = {"model_a": Winner.X, "model_b": Winner.Y, "tie": Winner.Draw}

    def compute_ratings():
        winners = table["winner"].map(winner_by_label)
        return elo(table["model_a"], table["model_b"], winners, k=4).scores.to_dict()

    return compute_ratings


JOB_BUILDER_BY_ENGINE = {
    "leitai": build_leitai_job,
    "arena-rank": build_arena_rank_job,
    "arenakit": build_arenakit_job,
    "evalica": build_evalica_job,
}


def main(engine, job, path):
    import pandas as pd

    table = pd.read_parquet(path)
    compute_ratings = JOB_BUILDER_BY_ENGINE[engine]("ratings" if job == "command" else job, table)
    # The first call is a warm-up for imports and compilation, which are negligible in a bootstrap.
    for _ in range(1 if job in ("command", "bootstrap") else 2):
        gc.collect()
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        ratings = compute_ratings()
        seconds, cpu_seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
    models = [{"model": model, "rating": rating} for model, rating in ratings.items()]
    print(json.dumps({"seconds": seconds, "cpu_seconds": cpu_seconds, "models": models}))


if __name__ == "__main__":
    main(*sys.argv[1:])
