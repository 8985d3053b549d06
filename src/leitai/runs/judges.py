"""Looks up the judges that an arena may use, and the prices of the models that a run calls."""

from functools import lru_cache

from leitai.config.file import Config
from leitai.config.schema import ModelConfig
from leitai.core.errors import InputError
from leitai.core.records import Model
from leitai.core.text import format_suggestion
from leitai.judges import Judge, load_judge
from leitai.judges.base import BUILTIN_JUDGES
from leitai.runtime.catalog import Catalog, StoredArena
from leitai.runtime.datastore import Datastore


def list_judge_names(config: Config, arena: StoredArena) -> list[str]:
    """Return the judges of `arena`: the declared ones in file order, then the built-in ones."""
    allowed_names = arena.settings.judges
    declared_names = [
        name for name in config.judges if allowed_names is None or name in allowed_names
    ]
    return list(dict.fromkeys([*declared_names, *BUILTIN_JUDGES]))


def load_arena_judge(catalog: Catalog, config: Config, arena: StoredArena, name: str) -> Judge:
    """Build the judge `name`, or raise `InputError` if `arena` may not use it."""
    if name not in (judge_names := list_judge_names(config, arena)):
        raise InputError(
            "The arena {arena!r} has no judge {judge!r}. {suggestion}",
            code="arena_judge_unknown",
            arena=arena.name,
            judge=name,
            suggestion=format_suggestion(name, judge_names),
        )
    model_by_name = {
        model_name: version.model
        for model_name, version in catalog.version_by_name.items()
        if version.is_callable
    }
    return load_judge(name, config.judges, model_by_name)


class JudgeCache:
    """One worker's judge instances, which are reused because they cache pointwise scores."""

    def __init__(self, datastore: Datastore, config: Config) -> None:
        self._datastore = datastore
        # The catalog's revision is only a part of the cache key.
        self._load_judge = lru_cache(maxsize=64)(
            lambda arena_name, name, _revision: load_arena_judge(
                datastore.catalog, config, datastore.catalog.get_arena(arena_name), name
            )
        )

    def get_judge(self, arena: StoredArena, name: str, expected_version: str) -> Judge:
        """Return the judge `name`, or raise `InputError` if it is not `expected_version`."""
        judge: Judge = self._load_judge(arena.name, name, self._datastore.catalog.revision)
        if judge.version != expected_version:
            raise InputError(
                "The judge {judge!r} has version {actual_version} in this process, but the task "
                "was created with {expected_version}. Restart the servers and workers with the "
                "same leitai.toml, then start the run or evaluation again.",
                code="judge_version_mismatch",
                judge=name,
                actual_version=judge.version,
                expected_version=expected_version,
            )
        return judge


def find_model_prices(catalog: Catalog, model: Model) -> ModelConfig | None:
    """Return the settings that hold the prices of `model`, if any do.

    A judge's model uses the prices of a competing model with the same provider and model id. Of
    several matches, the one with the name of `model` is preferred.
    """
    priced_versions = [
        version
        for version in catalog.version_by_id.values()
        if version.is_callable and (settings := version.settings)
        if (settings.provider, settings.model or version.key) == (model.provider, model.model_id)
        if (settings.input_price, settings.output_price) != (None, None)
    ]
    if not priced_versions:
        return None
    return min(priced_versions, key=lambda version: version.key != model.name).settings
