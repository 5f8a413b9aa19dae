"""Progress bars and logs. They go to stderr, so that stdout holds results only."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track as rich_track

T = TypeVar("T")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def log(message: str) -> None:
    console.print(message)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yields `items` under a bar that shows on a terminal and goes away at the end."""
    if console.is_terminal:
        yield from rich_track(items, escape(description), total=total, console=console, transient=True)
    else:
        yield from items
