"""Generated votes, and independent computations of their expected ratings."""

import random

import leitai
from leitai.rating.options import RankOptions
from leitai.votes.leaderboard import compute_arena_leaderboard
from leitai.votes.snapshots import VoteLogCache


def generate_votes(count, id_prefix="vote", model_count=8):
    """Return `count` deterministic votes, each with an id that starts with `id_prefix`."""
    rng = random.Random(id_prefix)
    winners = ["model_a", "model_b", "tie", "both_bad"]
    pairs = (rng.sample(range(model_count), 2) for _ in range(count))
    return [
        {
            "id": f"{id_prefix}-{index}",
            "model_a": f"m{a}",
            "model_b": f"m{b}",
            "winner": rng.choices(winners, [a + 1, b + 1, 1, 1])[0],
        }
        for index, (a, b) in enumerate(pairs)
    ]


def extract_ratings(leaderboard):
    return {
        standing["model"]: standing["rating"]
        for standing in leaderboard["models"]
        if standing["votes"]
    }


def recompute_leaderboard(site, method, arena="main"):
    """Compute the leaderboard from the whole log, without caches or saved state."""
    return compute_arena_leaderboard(
        VoteLogCache(site.datastore, arena).get_snapshot(), RankOptions(method=method)
    ).to_dict()


def compute_offline_elo(votes):
    """Compute the Elo ratings of `votes` without a server."""
    return extract_ratings(leitai.rank(votes, method="elo").to_dict())


def read_redis_elo(redis, arena="main"):
    return dict(redis.client.zrange(f"leaderboard:current:{arena}", 0, -1, withscores=True))


def build_vote(**columns):
    """Return a vote in which x beats y, with `columns` added or replaced."""
    return {"model_a": "x", "model_b": "y", "winner": "model_a", **columns}


def load_votes(server):
    """Return the vote table of the arena `main` on `server`."""
    with server.open_test_site() as site:
        return VoteLogCache(site.datastore, "main").get_snapshot().votes
