"""What the client raises, and what it logs."""

import logging
import time

from ._decision import Decision, denying_rules

log = logging.getLogger("sluice")

_SECONDS_BETWEEN_REPEATS = 10


class Error(Exception):
    """The base of this package's exceptions."""


class Denied(Error):
    """A scoped call was not admitted."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        cause = ", ".join(denying_rules(self.decision)) or self.decision.detail
        retry_after = self.decision.retry_after
        return (
            f"denied: {self.decision.reason}"
            + (f" ({cause})" if cause else "")
            + ("" if retry_after is None else f"; try again in {retry_after:g} s")
        )


class Refused(Error):
    """The request itself is wrong: its token, its address or a `field`. No retry will help."""

    def __init__(self, message: str, status: int, field: str | None = None) -> None:
        super().__init__(message, status, field)
        self.status = status
        self.field = field

    def __str__(self) -> str:
        return f"{self.args[0]} (status {self.status})"


class Unavailable(Error):
    """No server gave an answer in time. A decision follows `on_error` instead of raising this."""


class Overloaded(Unavailable):
    """This process or the server has no connection to spare, which is a flood and no outage."""


class Warnings:
    """Logs each kind of warning at most once in ten seconds, so that an outage floods no log."""

    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}

    def __call__(self, message: str, *arguments: object) -> None:
        now = time.monotonic()
        if now >= self._quiet_until.get(message, now):
            self._quiet_until[message] = now + _SECONDS_BETWEEN_REPEATS
            log.warning(message, *arguments)
