"""Finding binary codes that differ in few bits, without comparing all pairs."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rsar_builder.geometry.boxes import Integers

_QUERIES_AT_ONCE = 100_000
_LONGEST_WALK = 32  # more images than this over one spot are linked through their neighbours
_SHIFT = np.uint64(32)


def near_codes(
    queries: NDArray[np.uint32], codes: NDArray[np.uint32], most_bits: int, patience: int
) -> Iterator[tuple[Integers, Integers, Integers]]:
    """Batches of rows of `queries` (Q, W), rows of `codes` (N, W) and the bits in which they differ.

    The codes are sorted by each of their W words in turn. From its own place a query walks both ways until
    it has passed `patience` codes that are too far. So a pair is found if the leading log₂ N bits or so of
    any word agree, and the work grows with Q however many codes are alike. Pairs may repeat.
    """
    for word in range(codes.shape[1]):
        index = _sorted_with_rows(codes[:, word])
        keys = index if queries is codes else _sorted_with_rows(queries[:, word])
        for start in range(0, len(keys), _QUERIES_AT_ONCE):
            batch = keys[start : start + _QUERIES_AT_ONCE]
            rows, places = batch.astype(np.uint32).astype(np.int64), np.searchsorted(index, batch)
            asked = queries.take(rows, axis=0)
            for step in (1, -1):
                walking, at = np.arange(len(rows)), places - (step < 0)
                misses = np.zeros(len(rows), np.int8)
                for _ in range(_LONGEST_WALK):
                    going = (misses < patience) & (at >= 0) & (at < len(index))
                    if not going.any():
                        break
                    walking, at, misses = walking[going], at[going], misses[going]
                    others = index[at].astype(np.uint32).astype(np.int64)
                    bits = differing_bits(asked.take(walking, axis=0), codes.take(others, axis=0))
                    near = bits <= most_bits
                    yield rows[walking[near]], others[near], bits[near]
                    at, misses = at + step, misses + ~near


def differing_bits(first: NDArray[np.uint32], second: NDArray[np.uint32]) -> Integers:
    """Row by row, for an even number of words."""
    counts = np.bitwise_count((first ^ second).view(np.uint64))
    return np.asarray(np.einsum("ij->i", counts, dtype=np.int64))  # far faster than `sum` on short rows


def _sorted_with_rows(words: NDArray[np.uint32]) -> NDArray[np.uint64]:
    """Each word above its row number: sorting those is several times faster than `argsort`."""
    packed = words.astype(np.uint64)
    packed <<= _SHIFT
    packed |= np.arange(len(words), dtype=np.uint32)
    packed.sort()
    return packed
