"""The errors that Leitai raises for users.

A message names the file, row or setting, the value that was found, and what to do. The command line
maps these errors to exit status 2, and the server maps them to problem documents.
"""

from typing import Self

from leitai.core.notes import Note, ParameterValue


class LeitaiError(Exception):
    """The base class of every error that Leitai raises on purpose.

    `code` identifies the error and stays the same when its message is reworded. With a `code`, the
    first argument is a template, which is formatted with `params` as `leitai.core.notes` describes.
    A `Note` as the only argument supplies its own code. Otherwise the arguments are those of any
    exception, and the code is the default of the class.
    """

    code: str = "error"
    params: dict[str, ParameterValue] = {}
    _has_explicit_code = False

    def __init__(self, *args: object, code: str = "", **params: object) -> None:
        if code:
            args = (Note(str(args[0]), code=code, **params),)
        match args:
            case [Note() as note] if note.code:
                args = (str(note),)
                self.code, self.params, self._has_explicit_code = note.code, note.params, True
        super().__init__(*args)

    @classmethod
    def from_error(cls, error: LeitaiError) -> Self:
        """Return an error of this class with the message, code and parameters of `error`.

        A plugin's subclass may use the attributes `code` and `params` for other data, such as a
        request's headers. So they are copied only if `error` was constructed with a `code`.
        """
        copy = cls(str(error))
        if error._has_explicit_code:
            copy.code, copy.params, copy._has_explicit_code = error.code, error.params, True
        return copy

    def add_location(self, location: object) -> Self:
        """Prefix the message with `location` (a file, row or setting), and return this error.

        The code stays the same, and `params["location"]` holds every prefix, outermost first.
        """
        self.args = (f"{location}: {self}",)
        inner_location = self.params.get("location")
        full_location = f"{location}: {inner_location}" if inner_location else str(location)
        self.params = self.params | {"location": full_location}
        return self


class InputError(LeitaiError, ValueError):
    """A file, table, argument or request is invalid."""

    code = "invalid_input"


class ConfigError(InputError):
    """A setting is missing or invalid."""

    code = "invalid_config"


class TooLargeError(InputError):
    """The input exceeds a documented limit."""

    code = "too_large"


class NotFoundError(LeitaiError):
    """The requested resource does not exist, or the caller may not see it."""

    code = "not_found"


class ConflictError(LeitaiError):
    """The request conflicts with the current state."""

    code = "conflict"


class UnauthenticatedError(LeitaiError):
    """The caller has no valid token."""

    code = "unauthenticated"


class ForbiddenError(LeitaiError):
    """The caller is authenticated, but lacks the permission."""

    code = "forbidden"


class RateLimitedError(LeitaiError):
    """The caller exceeded a limit, and has to wait `retry_after` seconds."""

    code = "rate_limited"

    def __init__(
        self, message: str, retry_after: float, *, code: str = "", **params: object
    ) -> None:
        super().__init__(message, code=code, **params)
        self.retry_after = retry_after


class UnavailableError(LeitaiError):
    """A service that Leitai depends on is down. The same request may succeed later."""

    code = "unavailable"


class ModelError(UnavailableError):
    """A model returned no complete reply. The message may name it, so voters never see it."""

    code = "model_failed"


class PromptTooLongError(ModelError):
    """The conversation exceeds the model's context window."""

    code = "context_window_exceeded"
