"""Asks a Sluice server whether a call may go ahead."""

from ._admin import Ban, Override, Usage
from ._async_client import AsyncClient
from ._call import AsyncCall
from ._client import Call, Client
from ._decision import Attributes, Cost, Decision, Limit
from ._errors import Denied, Error, Refused, Unavailable
from ._middleware import AsgiMiddleware, WsgiMiddleware

__all__ = [
    "AsgiMiddleware",
    "AsyncCall",
    "AsyncClient",
    "Attributes",
    "Ban",
    "Call",
    "Client",
    "Cost",
    "Decision",
    "Denied",
    "Error",
    "Limit",
    "Override",
    "Refused",
    "Unavailable",
    "Usage",
    "WsgiMiddleware",
]
