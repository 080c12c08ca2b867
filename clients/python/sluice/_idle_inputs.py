"""Reports attributes and costs that have no effect, since they are often misspelt."""

from collections.abc import Mapping
from urllib.parse import quote

from ._decision import Attributes, Cost, Decision
from ._errors import log

_MOST_REPORTS = 100


class IdleInputs:
    def __init__(self) -> None:
        self._reported: set[str] = set()

    def look_at(self, attributes: Attributes, cost: Cost | None, decision: Decision) -> None:
        if not decision.allowed or decision.degraded:
            return
        if not decision.limits:
            names = sorted(name for name, value in attributes.items() if value is not None)
            self._report(f"No rule of Sluice limits a call with the attributes {names}.")
        # The header that names the rules' units leaves out shadow rules.
        elif isinstance(cost, Mapping) and not any(limit.shadow for limit in decision.limits):
            policy = decision.headers.get("ratelimit-policy", "")
            for unit in cost:
                if unit != "requests" and f'sluice-unit="{quote(unit)}"' not in policy:
                    self._report(f"No rule of Sluice counts the {unit!r} in a call's cost.")

    def _report(self, message: str) -> None:
        if message not in self._reported and len(self._reported) < _MOST_REPORTS:
            self._reported.add(message)
            log.warning("%s This is said only once.", message)
