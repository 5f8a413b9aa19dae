"""Finding binary codes that differ in few bits, without comparing all pairs."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rsar_builder.geometry.boxes import Integers

_QUERIES_AT_ONCE = 250_000
_SHIFT = np.uint64(32)


def near_codes(
    queries: NDArray[np.uint32], codes: NDArray[np.uint32], most_bits: int, reach: int
) -> Iterator[tuple[Integers, Integers, Integers]]:
    """Batches of rows of `queries` (Q, W), rows of `codes` (N, W) and the bits in which they differ.

    The codes are sorted by each of their W words in turn, and a query is compared with the `reach` codes
    on either side of its own place. So a pair is found if the leading log₂ N bits or so of any word agree,
    and the work is W · Q · 2 · `reach` comparisons however many codes are alike. Pairs may repeat.
    """
    if not len(codes):
        return
    for word in range(codes.shape[1]):
        index = _sorted_with_rows(codes[:, word])
        keys = _sorted_with_rows(queries[:, word])
        for start in range(0, len(keys), _QUERIES_AT_ONCE):
            batch = keys[start : start + _QUERIES_AT_ONCE]
            rows = batch.astype(np.uint32)
            asked = queries[rows]
            places = np.searchsorted(index, batch)
            for step in range(-reach, reach + 1):
                others = index.take(places + step, mode="clip").astype(np.uint32)
                bits = np.bitwise_count(asked ^ codes[others]).sum(1, dtype=np.int64)
                near = bits <= most_bits
                yield rows[near].astype(np.int64), others[near].astype(np.int64), bits[near]


def _sorted_with_rows(words: NDArray[np.uint32]) -> NDArray[np.uint64]:
    """Each word above its row number: sorting those is several times faster than `argsort`."""
    packed = words.astype(np.uint64)
    packed <<= _SHIFT
    packed |= np.arange(len(words), dtype=np.uint32)
    packed.sort()
    return packed
