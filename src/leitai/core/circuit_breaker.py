"""A circuit breaker, which suspends calls to a dependency that keeps failing."""

from collections.abc import Callable
from time import monotonic


class CircuitBreaker:
    """Opens for `cooldown_seconds` after `failure_threshold` consecutive failures.

    After the cooldown, calls are allowed again, and one more failure reopens it. It takes no lock:
    a race between threads costs at most one extra call.
    """

    def __init__(
        self,
        cooldown_seconds: float,
        failure_threshold: int = 1,
        clock: Callable[[], float] = monotonic,
    ) -> None:
        self._cooldown_seconds = cooldown_seconds
        self._failure_threshold = failure_threshold
        self._clock = clock
        self._failure_count = 0
        self._open_until = float("-inf")
        self.reason = ""
        """The cause of the failure that last opened it."""

    @property
    def is_open(self) -> bool:
        """Whether callers should fail at once instead of calling the dependency."""
        return self._clock() < self._open_until

    def record_failure(self, reason: str = "") -> None:
        """Count one failure with the cause `reason`, and open at the threshold."""
        self._failure_count += 1
        if self._failure_count >= self._failure_threshold:
            self.reason = reason
            self._open_until = self._clock() + self._cooldown_seconds

    def record_success(self) -> None:
        """Reset the failure count. A cooldown that has started runs to its end."""
        self._failure_count = 0
