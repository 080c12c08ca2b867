"""What the two clients' `wrap` decorators share."""

import inspect
from collections.abc import Callable
from typing import Any

from ._decision import Attributes, Cost

AttributesOfCall = Attributes | Callable[..., Attributes]
CostOfCall = Cost | Callable[..., Cost] | None
CostOfResult = Callable[[Any], Cost] | None
PauseForError = Callable[[Exception], bool | float | None] | None


def attributes_for(source: AttributesOfCall, /, *args: Any, **kwargs: Any) -> Attributes:
    return source(*args, **kwargs) if callable(source) else source


def cost_for(source: CostOfCall, /, *args: Any, **kwargs: Any) -> Cost | None:
    return source(*args, **kwargs) if callable(source) else source


def pause_for(throttled: PauseForError, error: Exception) -> float | None:
    """None unless the error is throttling."""
    pause = throttled(error) if throttled else None
    if isinstance(pause, bool):
        return 0 if pause else None
    return pause


def refuse_if_lazy(tool: Callable[..., object], awaits: bool) -> None:
    """The work of such a function would run after its call has been settled."""
    if inspect.isgeneratorfunction(tool) or inspect.isasyncgenfunction(tool):
        raise TypeError("wrap cannot limit a generator; use `call` inside it")
    if inspect.iscoroutinefunction(tool) and not awaits:
        raise TypeError("wrap an async function with an AsyncClient")
