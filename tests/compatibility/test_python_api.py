"""The Python names that the documentation of release 0.1.0 shows."""

import inspect
import pkgutil
from importlib.metadata import entry_points
from operator import attrgetter

import pytest

import leitai

# Each dotted name, with its documented attributes or dataclass fields.
DOCUMENTED_NAMES = {
    "leitai:Arena": "add_model pick_pair record leaderboard votes",
    "leitai:Client": (
        "leaderboard start_run estimate_run runs run wait_for_run cancel_run evaluate task "
        "wait_for_task failures start_battle stream answers vote add_votes request"
    ),
    "leitai:InputError": "",
    "leitai:Leaderboard": "difference probability_better predict to_dict to_polars to_pandas plot",
    "leitai:LeitaiError": "",
    "leitai:rank": "",
    "leitai:report_cards": "",
    "leitai.config.section:Section": "",
    "leitai.config.section:parse_section": "",
    "leitai.core.digest:digest": "",
    "leitai.core.errors:ModelError": "",
    "leitai.core.errors:PromptTooLongError": "",
    "leitai.core.records:Prompt": "turns",
    "leitai.core.records:Reply": "text",
    "leitai.core.records:Verdict": "winner reason confidence doubt",
    "leitai.formats.contents:Contents": "prompts",
    "leitai.formats.votes:read_votes": "",
    "leitai.judges:Declaration": "settings models",
    "leitai.judges:Judge": "version calls score compare",
    "leitai.judges:TRICKY_PROMPTS": "",
    "leitai.judges:UnreadableError": "",
    "leitai.providers:ProviderSettings": "api_key_env concurrency retries key",
    "leitai.providers:TransientModelError": "",
    "leitai.rating.elo:Elo": "update history ratings to_dict from_dict",
    "leitai.rating.screening:screen_voters": "",
}
# The leading parameters of each callable, in order. Those after `*` are passed by keyword.
DOCUMENTED_PARAMETERS = {
    "leitai:rank": "votes * assist columns",
    "leitai:report_cards": "votes judge_votes * columns",
    "leitai:Arena": "models goal seed * weights",
    "leitai:Arena.record": "self model_a model_b winner * voter prompt_id category",
    "leitai:Client": "url token * arena",
    "leitai:Client.start_run": "self prompts * judge",
    "leitai:Client.estimate_run": "self prompts * judge",
    "leitai:Client.evaluate": "self model_a_id model_b_id prompt evaluation_method *",
    "leitai.judges:Ask.__call__": "self model messages read *",
    "leitai.judges:Judge.compare": "self prompt a b ask *",
    "leitai.judges:Judge.score": "self prompt answer *",
    "leitai.providers:TransientModelError": "message retry_after *",
    "leitai.rating.screening:screen_voters": "votes * trusted",
}
RANK_KEYWORDS = [
    {"columns": {"model_a": "model_a"}},
    {"method": "davidson"},
    {"control": ["position"]},
    {"covariates": ["length_gap"]},
    {"by": "category"},
    {"category": "math"},
    {"category_weights": {"math": 3}},
    {"anchors": {"base": 1000}},
    {"baseline": "base"},
    {"judge": "human"},
    {"screen": True},
    {"intervals": "bootstrap", "rounds": 100, "seed": 0},
    {"method": "elo", "start": 1500, "initial": {"base": 1400}, "k": 4, "k_new": 8},
    {"method": "elo", "threshold": 10, "provisional": 0, "closeness": True},
]
VOTES = [
    {
        "model_a": a,
        "model_b": b,
        "winner": winner,
        "category": "math",
        "prompt_id": f"{index}",
        "length_gap": index % 5 - 2,
    }
    for a, b in [("tuned", "base"), ("base", "small"), ("small", "tuned")]
    for index, winner in enumerate(["model_a", "model_a", "model_b", "tie"] * 10)
]


def assert_attributes(instance, names):
    """Raise `AttributeError` unless `instance` has each of the space-separated dotted `names`."""
    attrgetter(*names.split())(instance)


def list_key_paths(value, prefix=""):
    """Return the dotted path of every key in the nested dicts and lists of `value`."""
    if isinstance(value, dict):
        paths = {f"{prefix}{key}" for key in value}
        return paths.union(
            *(list_key_paths(item, f"{prefix}{key}.") for key, item in value.items())
        )
    if isinstance(value, list | tuple):
        return set().union(*(list_key_paths(item, prefix) for item in value))
    return set()


@pytest.mark.parametrize("name", DOCUMENTED_NAMES)
def test_documented_name_is_importable(name):
    target = pkgutil.resolve_name(name)

    fields = getattr(target, "__dataclass_fields__", None) or getattr(target, "model_fields", {})
    assert set(DOCUMENTED_NAMES[name].split()) <= {*dir(target), *fields}


@pytest.mark.parametrize("name", DOCUMENTED_PARAMETERS)
def test_documented_parameters_are_accepted(name):
    positional, keywords = (names.split() for names in DOCUMENTED_PARAMETERS[name].split("*"))

    parameters = list(inspect.signature(pkgutil.resolve_name(name)).parameters)

    assert parameters[: len(positional)] == positional
    assert set(keywords) <= set(parameters)


def test_error_base_classes():
    assert issubclass(leitai.InputError, ValueError)
    assert issubclass(leitai.InputError, leitai.LeitaiError)


def test_entry_point_groups():
    assert entry_points(group="leitai.judges").names >= {"jury", "llm", "rules", "tests"}
    assert entry_points(group="leitai.providers").names >= {"openai"}
    assert entry_points(group="leitai.formats").names >= {"code_tasks", "helm"}


@pytest.mark.parametrize("keywords", RANK_KEYWORDS, ids=",".join)
def test_rank_accepts_documented_keywords(keywords):
    assert len(leitai.rank(VOTES, **keywords).models) == 3


def test_leaderboard_attributes():
    leaderboard = leitai.rank(VOTES, control=["position"], by="category")

    assert_attributes(
        leaderboard, "models method source control votes excluded notes tie_rate covariance"
    )
    assert_attributes(
        leaderboard["base"], "rating lower upper rank rank_best rank_worst provisional group"
    )
    assert_attributes(leaderboard["base"], "votes wins losses ties both_bad win_rate scores")
    assert_attributes(leaderboard["base"], "controlled_rating controlled_lower controlled_upper")
    assert_attributes(leaderboard.effects["position"], "coefficient lower upper points")
    assert_attributes(leaderboard.categories["math"], "models")
    assert leaderboard.predict("tuned", "base").keys() == {"win", "tie", "loss"}
    assert_attributes(leaderboard.advice, "sentences settled unsettled more_votes first_place")
    assert_attributes(leaderboard.advice.neighbours[0], "told_apart probability more_votes")


def test_assisted_leaderboard_attributes():
    leaderboard = leitai.rank(VOTES, assist=VOTES)

    assert_attributes(leaderboard, "assist.judges assist.worth")
    assert_attributes(leaderboard["base"], "judge_votes flagged")


def test_report_card_attributes_and_keys():
    card = leitai.report_cards(VOTES, VOTES)["judge"]

    assert_attributes(card, "agreement.value agreement.lower agreement.upper kappa worth")
    assert_attributes(card, "decisive_agreement side_bias length_bias people_agreement")
    assert_attributes(card, "people_kappa people_side_bias people_length_bias")
    expected_keys = """
        agreement agreement.lower agreement.upper agreement.value agreement.votes battles
        decisive_agreement decisive_agreement.lower decisive_agreement.upper
        decisive_agreement.value decisive_agreement.votes judge kappa kappa.lower kappa.upper
        kappa.value kappa.votes length_bias people_agreement people_kappa people_length_bias
        people_side_bias people_side_bias.lower people_side_bias.upper people_side_bias.value
        people_side_bias.votes side_bias side_bias.lower side_bias.upper side_bias.value
        side_bias.votes verdicts worth
    """
    assert list_key_paths(card.to_dict()) >= set(expected_keys.split())


def test_leaderboard_dict_keys():
    decisive = {"model_a": "tuned", "model_b": "base", "winner": "model_a", "count": 30}
    leaderboards = [
        leitai.rank([*VOTES, decisive]),
        leitai.rank(VOTES, control=["position"], baseline="base", method="davidson"),
        leitai.rank(VOTES, assist=VOTES),
    ]

    expected_keys = """
        advice advice.first_place advice.first_place.model advice.first_place.rival
        advice.first_place.votes advice.more_votes advice.neighbours advice.neighbours.above
        advice.neighbours.below advice.neighbours.more_votes advice.neighbours.probability
        advice.neighbours.told_apart advice.sentences advice.settled advice.unsettled assist
        assist.judges assist.judges.judge assist.judges.judge.slope assist.judges.judge.verdicts
        assist.worth categories control effects effects.position effects.position.coefficient
        effects.position.lower effects.position.points effects.position.upper excluded method
        models models.both_bad models.controlled_lower models.controlled_rating
        models.controlled_upper models.flagged models.group models.judge_votes models.losses
        models.lower models.model models.provisional models.rank models.rank_best
        models.rank_worst models.rating models.scores models.ties models.upper models.votes
        models.win_rate models.wins notes source tie_rate votes
    """
    assert list_key_paths([leaderboard.to_dict() for leaderboard in leaderboards]) >= set(
        expected_keys.split()
    )
