"""The base class of configuration tables, and validation errors that name the setting."""

from collections.abc import Mapping
from typing import Any, Final

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from leitai.core.errors import ConfigError
from leitai.core.text import format_suggestion

# These are easily misplaced: TOML assigns a line appended to a file to the last table.
_TOP_LEVEL_SETTINGS: Final = ("access", "trusted_proxies")
_UNKNOWN_SETTING_ERROR_TYPE: Final = "unknown"


class Section(BaseModel):
    """An immutable configuration table that rejects unknown settings, such as misspelled ones."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_settings(cls, table: Any) -> Any:
        if isinstance(table, Mapping) and cls.model_config.get("extra") == "forbid":
            for name in table:
                if name not in cls.model_fields:
                    raise PydanticCustomError(
                        _UNKNOWN_SETTING_ERROR_TYPE,
                        "there is no such setting. {suggestion}",
                        {"name": name, "suggestion": format_suggestion(name, cls.model_fields)},
                    )
        return table


def parse_section[S: BaseModel](section: type[S], table: Mapping[str, Any], where: str = "") -> S:
    """Validate `table` as a `section`. `where` is the table's dotted path in the file.

    The `ConfigError` has one line for each invalid setting.
    """
    try:
        return section.model_validate(table)
    except ValidationError as validation_error:
        errors = [_build_located_error(details, where) for details in validation_error.errors()]
    if len(errors) == 1:
        raise errors[0]
    raise ConfigError(
        "{messages}", code="multiple_invalid_settings", messages="\n".join(map(str, errors))
    )


def _build_located_error(details: ErrorDetails, table_path: str) -> ConfigError:
    """Convert pydantic's `details` to an error that starts with the setting's dotted path."""
    path_segments = [table_path, *map(str, details["loc"])]
    if details["type"] == _UNKNOWN_SETTING_ERROR_TYPE:
        path_segments.append(details["ctx"]["name"])
    setting = ".".join(filter(None, path_segments))
    error = _build_setting_error(details)
    return error.add_location(setting) if setting else error


def _build_setting_error(details: ErrorDetails) -> ConfigError:
    if details["type"] == _UNKNOWN_SETTING_ERROR_TYPE:
        if details["ctx"]["name"] in _TOP_LEVEL_SETTINGS:
            return ConfigError(
                "there is no such setting. It belongs at the top of the file, above the first "
                "[table].",
                code="top_level_setting_misplaced",
            )
        return ConfigError(
            "there is no such setting. {suggestion}",
            code="setting_unknown",
            suggestion=details["ctx"]["suggestion"],
        )
    if details["type"] == "missing":
        return ConfigError("this setting is required. Add it.", code="setting_missing")
    if details["type"] == "value_error":
        if isinstance(cause := details["ctx"]["error"], ConfigError):
            return cause
        return ConfigError("{reason}", code="setting_rejected_by_validator", reason=str(cause))
    # A table is never quoted, since it may contain a secret.
    if isinstance(details["input"], Mapping):
        return ConfigError(
            "found a table. {reason}.", code="setting_table_invalid", reason=details["msg"]
        )
    return ConfigError(
        "found {value}. {reason}.",
        code="setting_value_invalid",
        value=repr(details["input"]),
        reason=details["msg"],
    )
