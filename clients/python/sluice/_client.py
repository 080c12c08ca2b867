"""The blocking client. It runs an AsyncClient in the background, so both behave alike."""

import functools
import inspect
import ssl
from collections.abc import Awaitable, Callable, Sequence
from typing import Concatenate, Literal, ParamSpec, TypeVar

from ._async_client import AsyncClient
from ._background import run
from ._call import AsyncCall
from ._decision import Attributes, Cost, Decision
from ._errors import Error
from ._tools import (
    AttributesOfCall,
    CostOfCall,
    CostOfResult,
    PauseForError,
    attributes_for,
    cost_for,
    pause_for,
    refuse_if_lazy,
)

P = ParamSpec("P")
T = TypeVar("T")


class Call:
    """Made by `Client.call`. Entering it raises Denied unless it is admitted."""

    def __init__(self, call: AsyncCall) -> None:
        self._call = call

    @property
    def decision(self) -> Decision:
        return self._call.decision

    @property
    def lost(self) -> bool:
        """Whether the lease ran out, so that another call may have the slot."""
        return self._call.lost

    def settle(self, cost: Cost | None = None, *, success: bool = True) -> None:
        """Ends the call now, with its real cost."""
        run(self._call.settle(cost, success=success))

    def throttled(self, retry_after: float = 0) -> None:
        """Ends a call that the upstream refused for its rate, so that rules with `adapt` slow."""
        run(self._call.throttled(retry_after))

    def __enter__(self) -> "Call":
        try:
            run(self._call.__aenter__())
        except (Error, RuntimeError):
            raise
        except BaseException:
            # An interrupt can come just after the admission.
            self._leave(False)
            raise
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._leave(error_type is None)

    def _leave(self, success: bool | None) -> None:
        run(self._call._leave(success))


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Awaitable[T]]
) -> Callable[Concatenate["Client", P], T]:
    def blocking(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run(method(client._client, *args, **kwargs))

    functools.update_wrapper(blocking, method)
    return blocking


class Client:
    """Asks the first server at `url` that answers. Make one, and keep it. Times are in seconds.

    If none answers within `timeout`, a decision follows `on_error` and is marked `degraded`.
    `ids=False` spares Redis a record of each admission, but a lost request is then not retried.
    Threads may share it, and it survives a fork.
    """

    def __init__(
        self,
        url: str | Sequence[str],
        token: str | None = None,
        *,
        timeout: float = 0.2,
        on_error: Literal["allow", "deny"] = "allow",
        ids: bool = True,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._client = AsyncClient(url, token, timeout=timeout, on_error=on_error, ids=ids, tls=tls)

    acquire = _blocking(AsyncClient.acquire)
    peek = _blocking(AsyncClient.peek)
    settle = _blocking(AsyncClient.settle)
    renew = _blocking(AsyncClient.renew)
    cancel = _blocking(AsyncClient.cancel)
    override = _blocking(AsyncClient.override)
    credit = _blocking(AsyncClient.credit)
    block = _blocking(AsyncClient.block)
    unblock = _blocking(AsyncClient.unblock)
    reset = _blocking(AsyncClient.reset)
    explain = _blocking(AsyncClient.explain)
    overrides = _blocking(AsyncClient.overrides)
    blocks = _blocking(AsyncClient.blocks)
    usage = _blocking(AsyncClient.usage)
    close = _blocking(AsyncClient.aclose)

    def call(
        self, attributes: Attributes, cost: Cost | None = None, *, max_wait: float = 0
    ) -> Call:
        """For `with`: holds the quota until the block ends. An exception is a failure."""
        return Call(self._client.call(attributes, cost, max_wait=max_wait))

    def wrap(
        self,
        attributes: AttributesOfCall,
        cost: CostOfCall = None,
        *,
        max_wait: float = 0,
        used: CostOfResult = None,
        throttled: PauseForError = None,
    ) -> Callable[[Callable[P, T]], Callable[P, T]]:
        """Decorates a function, so that each run of it is a `call`. See `AsyncClient.wrap`."""

        def decorate(tool: Callable[P, T]) -> Callable[P, T]:
            refuse_if_lazy(tool, awaits=False)

            @functools.wraps(tool)
            def limited(*args: P.args, **kwargs: P.kwargs) -> T:
                stated = attributes_for(attributes, *args, **kwargs)
                estimate = cost_for(cost, *args, **kwargs)
                with self.call(stated, estimate, max_wait=max_wait) as call:
                    try:
                        result = tool(*args, **kwargs)
                    except Exception as error:
                        if (pause := pause_for(throttled, error)) is not None:
                            call.throttled(pause)
                        raise
                    if inspect.isawaitable(result):
                        raise TypeError("wrap an async function with an AsyncClient")
                    call.settle(used(result) if used else None)
                    return result

            return limited

        return decorate

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
