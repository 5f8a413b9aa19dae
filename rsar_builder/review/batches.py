"""Working on one batch while the next is being made, so that the server and we do not take turns."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batches_ahead(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of up to `size` items. `items` is read on another thread, so it must not use the database."""
    remaining = iter(items)

    def take() -> list[T]:
        return list(islice(remaining, size))

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(take)
        while batch := coming.result():
            coming = pool.submit(take)
            yield batch
