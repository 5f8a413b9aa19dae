"""Review in Label Studio: `start`, `push`, `pull`, `status` and `stop`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rsar_builder.review.outlook import status
    from rsar_builder.review.pulling import pull
    from rsar_builder.review.pushing import push
    from rsar_builder.review.server import start, stop

__all__ = ["pull", "push", "start", "status", "stop"]

_MODULES = {"start": "server", "stop": "server", "push": "pushing", "pull": "pulling", "status": "outlook"}


def __getattr__(name: str) -> Any:
    """Imports on first use, since only `push` and `pull` need the SDK."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
