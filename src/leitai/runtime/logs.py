"""Logging to standard error for long-lived processes, without prompts, answers or API keys."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Final

from leitai.config.environment import load_environment
from leitai.core.errors import LeitaiError
from leitai.core.text import escape_control_characters

# The message of any other exception may quote the data that caused it.
_SAFE_TO_LOG_ERRORS: Final = (
    LeitaiError,
    AttributeError,
    ImportError,
    NameError,
    OSError,
    TypeError,
)


def configure_logging() -> None:
    """Log Leitai at INFO and other libraries at WARNING, in the format `LEITAI_LOG_FORMAT`."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        _JsonLogFormatter() if load_environment().log_format == "json" else _TextLogFormatter()
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("leitai").setLevel(logging.INFO)
    # These log every reconnection attempt, some with the URL. Leitai logs an outage once.
    for logger_name in ("aio_pika", "aiormq"):
        logging.getLogger(logger_name).setLevel(logging.CRITICAL)


class _JsonLogFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_build_log_fields(record))


class _TextLogFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _build_log_fields(record)
        line = f"{fields['time']} {record.levelname} {escape_control_characters(fields['message'])}"
        return f"{line}\n{fields['error']}" if "error" in fields else line


def _build_log_fields(record: logging.LogRecord) -> dict[str, str]:
    fields = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "process": str(record.process),
        "message": record.getMessage().strip(),
    }
    if record.name == "asyncio":
        # The lines after the first show the task, including the exception's message.
        fields["message"] = fields["message"].partition("\n")[0]
    if record.exc_info and record.exc_info[1]:
        fields["error"] = _format_redacted_traceback(record.exc_info[1])
    return fields


def _format_redacted_traceback(error: BaseException) -> str:
    """Format `error` and its causes, with messages only for `_SAFE_TO_LOG_ERRORS`."""
    causes = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__]
    message_suffix = (
        f": {escape_control_characters(str(error))}"
        if isinstance(error, _SAFE_TO_LOG_ERRORS)
        else ""
    )
    frames = "".join(traceback.format_tb(error.__traceback__))
    error_text = (
        f"Traceback (most recent call last):\n{frames}{type(error).__name__}{message_suffix}"
    )
    return "\n".join(
        [*(_format_redacted_traceback(cause) for cause in causes if cause), error_text]
    )
