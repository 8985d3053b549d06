from leitai.core.circuit_breaker import CircuitBreaker


def test_it_opens_at_the_threshold_and_closes_after_the_cooldown():
    now = 0
    breaker = CircuitBreaker(cooldown_seconds=10, failure_threshold=2, clock=lambda: now)

    breaker.record_failure("first")
    assert not breaker.is_open
    breaker.record_failure("second")
    assert (breaker.is_open, breaker.reason) == (True, "second")
    now = 10
    assert not breaker.is_open
    breaker.record_failure("third")
    assert (breaker.is_open, breaker.reason) == (True, "third")


def test_only_consecutive_failures_count():
    breaker = CircuitBreaker(cooldown_seconds=10, failure_threshold=2)

    breaker.record_failure()
    breaker.record_success()
    breaker.record_failure()

    assert not breaker.is_open
