"""Settings from environment variables: those that hold credentials or differ between machines."""

from typing import Annotated, Literal

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from leitai.core.errors import ConfigError


class Environment(BaseSettings):
    """The `LEITAI_*` environment variables."""

    model_config = SettingsConfigDict(env_prefix="LEITAI_", env_ignore_empty=True, frozen=True)

    secret: SecretStr | None = None
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    amqp_url: SecretStr | None = None
    kafka_servers: str | None = None
    kafka_prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")] = "leitai"
    kafka_options: dict[str, str | bool | int] = Field({}, repr=False)
    """librdkafka's properties, such as those for TLS and SASL."""
    log_format: Literal["text", "json"] = "text"


def load_environment() -> Environment:
    """Read the `LEITAI_*` variables. An error names the variable, but never includes its value."""
    try:
        return Environment()
    except ValidationError as error:
        details = error.errors()[0]
        raise ConfigError(
            "{variable}: {reason}.",
            code="invalid_environment_variable",
            variable=f"LEITAI_{str(details['loc'][0]).upper()}",
            reason=details["msg"],
        ) from None
    except SettingsError:
        raise ConfigError(
            'LEITAI_KAFKA_OPTIONS is not a JSON object like {{"security.protocol": "ssl"}}.',
            code="kafka_options_not_json",
        ) from None
