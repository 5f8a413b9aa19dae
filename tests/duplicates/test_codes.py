import numpy as np

from rsar_builder.duplicates import codes


def pairs(queries, index):
    found = codes.near_codes(queries, index, most_bits=20, patience=2)
    return {pair for rows, others, _ in found for pair in zip(rows.tolist(), others.tolist(), strict=True)}


def test_codes_with_a_few_wrong_bits_are_found_and_no_others():
    random = np.random.default_rng(0)
    index = random.integers(0, 2**32, (20_000, 4), np.uint32)
    noise = np.packbits(random.random((500, 128)) < 0.02, axis=1).view(np.uint32)
    found = pairs(index[:500] ^ noise, index)
    assert all(row == other for row, other in found)
    assert len(found) >= 495


def test_work_grows_with_the_codes_even_if_all_are_alike(monkeypatch):
    compared, count = [], codes.differing_bits
    monkeypatch.setattr(codes, "differing_bits", lambda a, b: compared.append(len(a)) or count(a, b))
    alike = np.zeros((5000, 4), np.uint32)
    assert sum(len(rows) for rows, *_ in codes.near_codes(alike, alike, 20, 2)) > 0
    assert sum(compared) < 300 * len(alike)
