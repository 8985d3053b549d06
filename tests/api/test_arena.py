import numpy as np
import pytest

import leitai

STRENGTH_BY_MODEL = {"x": 1.5, "y": 0.0, "z": -1.5, "late": 3.0}


def simulate_battles(arena, battle_count):
    rng, pairs = np.random.default_rng(0), []
    for _ in range(battle_count):
        a, b = arena.pick_pair()
        a_wins = rng.logistic() < STRENGTH_BY_MODEL[a] - STRENGTH_BY_MODEL[b]
        arena.record(a, b, "model_a" if a_wins else "model_b")
        pairs.append((a, b))
    return pairs


@pytest.mark.parametrize("goal", ["order", "best", "uniform"])
def test_a_better_model_that_is_added_later_ranks_first(goal):
    arena = leitai.Arena(["z", "y", "x"], goal=goal, seed=0)
    assert [standing.votes for standing in arena.leaderboard().models] == [0, 0, 0]
    simulate_battles(arena, 100)
    arena.add_model("late")
    simulate_battles(arena, 200)
    leaderboard = arena.leaderboard()
    assert (leaderboard.votes, leaderboard.models[0].model) == (300, "late")
    assert arena.leaderboard(method="elo") == leitai.rank(arena.votes, method="elo")


def test_a_seed_repeats_the_pairs():
    first_pairs, repeated_pairs, other_seed_pairs = (
        simulate_battles(leitai.Arena(STRENGTH_BY_MODEL, seed=seed), 30) for seed in (1, 1, 2)
    )
    assert first_pairs == repeated_pairs != other_seed_pairs


def test_votes_keep_their_voter_and_category():
    arena = leitai.Arena(["x", "y"])
    for _ in range(3):
        arena.record("x", "y", "tie", voter="ana", category="code")
    leaderboard = arena.leaderboard(by="category")
    assert leaderboard.categories["code"].votes == 3
    assert "panel of 1 voter" in leaderboard.notes[0]


@pytest.mark.parametrize(
    ("call_arena", "message"),
    [
        (lambda arena: arena.add_model("x"), "already"),
        (lambda arena: arena.add_model(" "), "not blank"),
        (lambda arena: arena.pick_pair(), "fewer than two"),
        (lambda arena: arena.record("x", "typo", "tie"), "no model 'typo'"),
        (lambda arena: arena.record("x", "x", "won"), "winner is 'won'"),
    ],
)
def test_an_invalid_call_names_its_cause_and_changes_nothing(call_arena, message):
    arena = leitai.Arena(["x"])
    with pytest.raises(leitai.InputError, match=message):
        call_arena(arena)
    assert (arena.models, len(arena.votes)) == (("x",), 0)
