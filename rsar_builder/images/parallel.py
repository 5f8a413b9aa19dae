"""Working through many images on every core, in order and with flat memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")

# Threads do, since decoding, hashing and copying release the GIL; past this many they queue for it.
_MOST_THREADS = 8


def map_ahead(function: Callable[[T], R], items: Iterable[T], batch: int = 16) -> Iterator[R]:
    """`map` on threads that stay a few batches ahead of the consumer. Pass `batch=1` for large results."""
    # Freeing one large block raises glibc's trim threshold. Without it the heap shrinks and is faulted in
    # again around every image, which takes longer than decoding it.
    np.empty(2**24, np.uint8)
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    remaining = iter(items)
    waiting: deque[Future[list[R]]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        while chunk := list(islice(remaining, batch)):
            waiting.append(pool.submit(lambda each: [function(item) for item in each], chunk))
            if len(waiting) > 2 * threads:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
