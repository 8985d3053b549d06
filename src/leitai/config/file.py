"""Loading and validation of `leitai.toml`."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, Final, Literal, Self

from pydantic import AnyHttpUrl, IPvAnyNetwork, model_validator

from leitai.config.schema import (
    ArenaConfig,
    ArenaName,
    LimitsConfig,
    ModelConfig,
    OIDCConfig,
    ScheduleConfig,
)
from leitai.config.section import Section, parse_section
from leitai.core.errors import ConfigError
from leitai.core.text import format_suggestion

DEFAULT_CONFIG_PATH: Final = Path("leitai.toml")


class Config(Section):
    """All settings. Providers and judges are plugins, so each validates its own table."""

    access: Literal["local", "invite", "public"] = "local"
    url: AnyHttpUrl | None = None
    trusted_proxies: list[IPvAnyNetwork] = []
    limits: LimitsConfig = LimitsConfig()
    oidc: OIDCConfig | None = None
    providers: dict[str, dict[str, Any]] = {}
    models: dict[str, ModelConfig] = {}
    judges: dict[str, dict[str, Any]] = {}
    arenas: dict[ArenaName, ArenaConfig] = {}
    schedules: dict[str, ScheduleConfig] = {}

    @model_validator(mode="after")
    def _validate_references(self) -> Self:
        """Require that every provider, model and judge that a setting names is declared."""
        judge_names = {*self.judges, "rules", "tests"}
        for name, model in self.models.items():
            _require_declared(
                f"models.{name}.provider", model.provider, "providers", self.providers
            )
        for name, arena in self.arenas.items():
            for model_name in arena.models or ():
                _require_declared(f"arenas.{name}.models", model_name, "models", self.models)
            if arena.categorizer:
                _require_declared(
                    f"arenas.{name}.categorizer", arena.categorizer, "models", self.models
                )
            for judge_name in arena.judges or ():
                _require_declared(f"arenas.{name}.judges", judge_name, "judges", judge_names)
        for name, schedule in self.schedules.items():
            _require_declared(f"schedules.{name}.judge", schedule.judge, "judges", judge_names)
        return self


def load_config(path: Path) -> Config:
    """Read and validate the configuration file at `path`."""
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _reject_dotted_model_names(tables)
        return parse_section(Config, tables)
    except FileNotFoundError:
        raise ConfigError(
            "{path} does not exist. Create it with `leitai init`.",
            code="config_file_not_found",
            path=path,
        ) from None
    except UnicodeDecodeError:
        raise ConfigError(
            "{path} is not UTF-8 text. Save it with the UTF-8 encoding.",
            code="config_file_not_utf8",
            path=path,
        ) from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(
            "{path} is not valid TOML: {reason}. Put straight quotes around strings, and around "
            'keys with characters other than letters, digits, - and _: [models."llama3.2:1b"].',
            code="config_file_invalid_toml",
            path=path,
            reason=str(error),
        ) from None
    except ConfigError as error:
        raise error.add_location(path) from None


def _require_declared(
    setting: str, name: str, table_name: str, declared_names: Collection[str]
) -> None:
    """Raise unless `name`, the value of `setting`, is one of `declared_names`."""
    if name not in declared_names:
        raise ConfigError(
            "there is no [{table}.{name}]. {suggestion}",
            code="config_table_not_declared",
            table=table_name,
            name=name,
            suggestion=format_suggestion(name, declared_names),
        ).add_location(setting)


def _reject_dotted_model_names(tables: dict[str, Any]) -> None:
    """Reject `[models.gpt-4.1]`, which TOML parses as a table `1` inside a model `gpt-4`."""
    models = tables.get("models")
    for name, table in models.items() if isinstance(models, dict) else ():
        for key, value in table.items() if isinstance(table, dict) else ():
            if isinstance(value, dict) and key[:1].isdigit():
                raise ConfigError(
                    'models.{name}: a name with a dot needs quotes: [models."{name}"].',
                    code="model_name_needs_quotes",
                    name=f"{name}.{key}",
                )
