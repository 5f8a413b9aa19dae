"""Finding binary codes that differ in few bits, without comparing all pairs."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from rsar_builder.geometry.boxes import Integers
from rsar_builder.images.parallel import map_ahead

_CODES_AT_ONCE = 2**15  # a stretch of the sorted codes, which fits a core's cache
_LONGEST_WALK = 32  # more images than this over one spot are linked through their neighbours
# Four words are compared first, and the rest only if those are within this many bits of their share of
# the limit. That passes 97% of the pairs at the limit, and another word brings the others up again.
_SIEVE_WORDS, _SIEVE_SLACK = 4, 10
_SHIFT = np.uint64(32)

Near: TypeAlias = tuple[Integers, Integers, Integers]


def near_codes(
    queries: NDArray[np.uint32], codes: NDArray[np.uint32], most_bits: int, patience: int
) -> Iterator[Near]:
    """Batches of rows of `queries` (Q, W), rows of `codes` (N, W) and the bits in which they differ.

    The codes are sorted by each of their W words in turn. From its own place a query walks both ways until
    it has passed `patience` codes that are too far. So a pair is found if the leading log₂ N bits or so of
    any word agree, and the work grows with Q however many codes are alike. Pairs may repeat.
    If `queries` is `codes`, each walks forwards only, and so a pair comes one way round.
    """
    words = codes.shape[1]
    most_in_sieve = most_bits * _SIEVE_WORDS // words + _SIEVE_SLACK
    ways = [(1, 1)] if queries is codes else [(0, 1), (-1, -1)]

    def stretches() -> Iterator[tuple[int, NDArray[np.uint64], NDArray[np.uint64]]]:
        """A word, some sorted queries, and the sorted codes that they can reach."""
        for word in range(words):
            index = _sorted_with_rows(codes[:, word])
            keys = index if queries is codes else _sorted_with_rows(queries[:, word])
            parts = np.split(keys, np.searchsorted(keys, index[_CODES_AT_ONCE::_CODES_AT_ONCE]))
            for start, part in zip(range(0, len(index), _CODES_AT_ONCE), parts, strict=False):
                if len(part):
                    reach = index[max(start - _LONGEST_WALK, 0) : start + _CODES_AT_ONCE + _LONGEST_WALK]
                    yield word, part, reach

    def walk(stretch: tuple[int, NDArray[np.uint64], NDArray[np.uint64]]) -> Near:
        word, keys, index = stretch
        rows, others, places = _rows(keys), _rows(index), np.searchsorted(index, keys)
        first = (word // _SIEVE_WORDS + 1) * _SIEVE_WORDS % words  # not the word that agrees anyway
        (ours, our_rest), (theirs, their_rest) = _sieve(queries, first, rows), _sieve(codes, first, others)
        found = [(rows[:0], others[:0], rows[:0])]
        for offset, step in ways:
            walking, at, misses = np.arange(len(rows)), places + offset, np.zeros(len(rows), np.int8)
            for _ in range(_LONGEST_WALK):
                going = (misses < patience) & (at >= 0) & (at < len(index))
                if not going.all():
                    walking, at, misses = walking[going], at[going], misses[going]
                if not len(walking):
                    break
                sieved = np.bitwise_count(ours.take(walking) ^ theirs.take(at))
                sieved += np.bitwise_count(our_rest.take(walking) ^ their_rest.take(at))
                likely = np.flatnonzero(sieved <= most_in_sieve)
                asking, met = rows[walking[likely]], others[at[likely]]
                bits = differing_bits(queries.take(asking, axis=0), codes.take(met, axis=0))
                near = bits <= most_bits
                found.append((asking[near], met[near], bits[near]))
                misses += 1
                misses[likely[near]] -= 1
                at += step
        asking, met, bits = map(np.concatenate, zip(*found, strict=True))
        return asking, met, bits

    return map_ahead(walk, stretches(), batch=1)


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


def _rows(packed: NDArray[np.uint64]) -> Integers:
    return packed.astype(np.uint32).astype(np.int64)


def _sieve(codes: NDArray[np.uint32], first: int, rows: Integers) -> NDArray[np.uint64]:
    """(2, rows): four words of each of those rows, from the word `first` on."""
    words = codes.reshape(-1, _SIEVE_WORDS).take((rows * codes.shape[1] + first) // _SIEVE_WORDS, axis=0)
    return np.ascontiguousarray(words.view(np.uint64).T)
