import cv2
import numpy as np
import pytest

from rsar_builder.workspace.findings import pin_splits

SHIP = (40, 30, 80, 42)


@pytest.mark.parametrize(
    ("name", "alter", "words"),
    [
        ("b.png", lambda pixels: pixels, "the same bytes"),
        ("b.jpg", lambda pixels: pixels, "saved again"),
        ("b.jpg", lambda pixels: cv2.resize(pixels, (150, 150)), "resized to 150 × 150"),
        ("b.jpg", np.fliplr, "flipped left to right"),
        ("b.jpg", np.rot90, "turned by a quarter"),
    ],
)
def test_a_copy_is_dropped_with_what_was_done_to_it(bench, name, alter, words):
    pixels = bench.sea(0, [SHIP])
    bench.add("a", pixels, [SHIP], "test")
    bench.add(name, alter(pixels), [], "train")
    assert bench.run() == {"copy:b": "dropped"}
    assert bench.result.findings[0].reason == f"b (train) is a copy of a (test): {words}."
    assert bench.splits() == {"a": "test"}


@pytest.mark.parametrize(("low", "high"), [("train", "val"), ("val", "test")])
def test_the_higher_split_keeps_even_the_smaller_copy(bench, low, high):
    pixels = bench.sea(0, [SHIP])
    bench.add("a", pixels, [SHIP], low)
    bench.add("b", cv2.resize(pixels, (128, 96)), [(20, 15, 40, 21)], high)
    bench.run()
    assert bench.splits() == {"b": high}


def test_among_unsplit_copies_the_largest_stays_also_after_a_release(bench):
    pixels = bench.sea(0, [SHIP])
    for number in range(12):
        bench.add(f"a{number}", cv2.resize(pixels, (200 + number, 150)))
    bench.add("whole", pixels, [SHIP])
    bench.run()
    assert list(bench.splits()) == ["whole"]
    pin_splits(bench.workspace)
    bench.add("larger", cv2.resize(pixels, (400, 300)))
    bench.run()
    assert list(bench.splits()) == ["whole"]


def test_other_sea_with_the_same_ships_is_no_copy(bench):
    for seed in range(6):
        bench.add(f"a{seed}", bench.sea(seed, [SHIP]), [SHIP], "test" if seed % 2 else "train")
        bench.add(f"empty{seed}", bench.sea(10 + seed), [], "test" if seed % 2 else "train")
    assert bench.run() == {}


def test_the_same_sea_with_one_more_ship_is_no_copy(bench):
    small = (200, 150, 206, 154)
    bench.add("a", bench.sea(0, [SHIP]), [SHIP], "train")
    bench.add("b", bench.sea(0, [SHIP, small]), [SHIP, small], "train")
    assert bench.run() == {}


def test_a_copy_comes_back_when_the_kept_image_leaves_or_changes(bench):
    pixels = bench.sea(0, [SHIP])
    bench.add("a", pixels, [SHIP], "test")
    bench.add("b.jpg", pixels, [SHIP], "train")
    bench.run()
    bench.remove("a")
    assert bench.run() == {}
    assert bench.splits() == {"b": "train"}
    bench.add("a", pixels, [SHIP], "test")
    assert bench.run() == {"copy:b": "dropped"}
    bench.add("a", bench.sea(1, [SHIP]), [SHIP], "test")
    assert bench.run() == {}


def test_a_turned_copy_is_found_when_it_is_one_of_few_new_images(bench):
    for seed in range(9):
        bench.add(f"a{seed}", bench.sea(seed, [SHIP]), [SHIP], "test")
    assert bench.run() == {}
    bench.add("late.jpg", np.rot90(bench.sea(4, [SHIP])), [], "train")
    assert bench.run() == {"copy:late": "dropped"}
    assert "a4 (test): turned by a quarter" in bench.result.findings[0].reason
