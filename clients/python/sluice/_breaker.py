"""Keeps calls away from a server that has stopped answering."""

_FAILURES_TO_OPEN = 3
_OPEN_SECONDS = 5
_SECONDS_BETWEEN_PROBES = 0.25


class Breaker:
    """While it is open, calls start probes in the background and never wait for the server.

    Failed probes keep it open. Without calls there are no probes, so it closes by itself.
    """

    def __init__(self) -> None:
        self.last_cause = ""
        self._failures = 0
        self._open_until = 0.0
        self._next_probe = 0.0

    def is_open(self, now: float) -> bool:
        return now < self._open_until

    def claim_probe(self, now: float) -> bool:
        if not self.is_open(now) or now < self._next_probe:
            return False
        self._next_probe = now + _SECONDS_BETWEEN_PROBES
        return True

    def allow_a_try(self) -> None:
        """One more failure opens it again."""
        self._open_until = 0

    def note_answer(self) -> None:
        self._failures = 0
        self._open_until = 0

    def note_failure(self, now: float, cause: str) -> None:
        self.last_cause = cause
        self._failures += 1
        if self._failures >= _FAILURES_TO_OPEN:
            self._open_until = now + _OPEN_SECONDS
