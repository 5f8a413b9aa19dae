"""The whole loop in a real browser: log in, work with mouse and keys, pull and release."""

import math

import numpy as np
import pytest

from benchmarks.browser import open_editor
from rsar_builder import review
from rsar_builder.clean import clean
from rsar_builder.formats.parquet import read_contents
from rsar_builder.geometry.boxes import corners, from_corners
from rsar_builder.release import release
from rsar_builder.workspace.review_tasks import read_tasks

pytestmark = pytest.mark.xdist_group("label-studio")

SHIP = "ship"
ODD = "<b>\"a\" & 'b'</b> #1 100% $x 舰船"
ODD_FILE = "<i>\"sea\" 'x' #2 50% 海.png"

DRAGGED, TURNED, EDGE = (60, 40, 30, 10, 0.4), (70, 50, 36, 10, -0.9), (9, 70, 24, 9, 0.3)
DELETED, RECLASSED = (330, 60, 26, 8, 1.2), (40, 150, 28, 9, 0)
ON_SHEET = [(30 + 45 * n, 160, 26, 8, 0.2 * n - 1.5) for n in range(8)]
ON_SHEET += [(40, 220 + 45 * n, 26, 8, 0.2 * n) for n in range(8)]


def speckle(rows, columns, depth, brightest):
    return np.random.default_rng(rows).integers(1, brightest, (rows, columns)).astype(depth)


def error(released, expected):
    """How far the corners of the nearest released box lie from the expected ones, in pixels."""
    gaps = np.linalg.norm(released[:, None] - corners(expected)[0, :, None], axis=-1)
    return gaps.min(2).max(1).min()


def test_what_is_done_in_the_browser_is_released_within_a_tenth_of_a_pixel(host, server, add_images, rsar):
    wide = [(SHIP, box) for box in (DRAGGED, EDGE, DELETED, *ON_SHEET[:8])]
    tall = [(SHIP, TURNED), (SHIP, RECLASSED), *((ODD, box) for box in ON_SHEET[8:])]
    images = {
        ODD_FILE: (speckle(200, 400, np.uint8, 60), wide),
        "deep.tif": (speckle(600, 130, np.uint16, 4000), tall),
    }
    add_images(host, images, [0.1, 0.3, 0.4, *[0.9] * 8, 0.2, 0.5, *[0.9] * 8])
    clean(host)
    rsar("review", "push", "-w", host.root)
    tasks = [each.task for each in sorted(read_tasks(host, ["single", "sheet"]), key=lambda each: each.score)]

    with open_editor(server, review.push(host).url) as editor:
        page = editor.page
        assert page.get_by_text(ODD.replace("$", "＄")).first.is_visible()
        assert page.get_by_text(f"sea: {ODD_FILE}").is_visible()

        editor.click(tasks[0], DRAGGED[:2])
        shift = editor.drag(tasks[0], DRAGGED[:2], (63, 38))
        editor.submit()

        editor.click(tasks[1], TURNED[:2])
        angle = editor.turn(tasks[1], TURNED[:2], 0.5)
        editor.submit()

        editor.click(tasks[2], EDGE[:2])
        edge_angle = editor.turn(tasks[2], EDGE[:2], -0.4)
        edge_shift = editor.drag(tasks[2], EDGE[:2], (7.5, 71))
        editor.submit()

        editor.click(tasks[3], DELETED[:2])
        editor.press("Backspace", "2", "Shift+R")
        first, second, third = (editor.click(tasks[3], point) for point in [(344, 48), (349, 66), (344, 67)])
        editor.submit()

        editor.click(tasks[4], RECLASSED[:2])
        editor.press("1", "a")
        editor.submit()

        editor.submit(last=True)
        assert editor.blocked == []

    pulled = review.pull(host)
    assert (pulled.accepted, pulled.adjusted, pulled.deleted, pulled.added) == (16, 4, 1, 1)
    path = release(host, reviewed_only=True).path
    lines = [
        line.split()
        for file in path.glob("*/annfiles/*.txt")
        for line in file.read_text("utf-8").splitlines()
    ]
    released = np.array([line[:8] for line in lines], float).reshape(-1, 4, 2)
    across = np.array([first[1] - second[1], second[0] - first[0]]) / math.dist(first, second)
    depth = across * np.dot(third - second, across)
    expected = {
        "dragged": (*(DRAGGED[:2] + shift), *DRAGGED[2:]),
        "turned": (*TURNED[:4], TURNED[4] + angle),
        "at the edge": (*(EDGE[:2] + edge_shift), *EDGE[2:4], EDGE[4] + edge_angle),
        "added": from_corners([first, second, second + depth, first + depth]),
        "reclassed": RECLASSED,
        **dict(enumerate(ON_SHEET)),
    }
    assert len(released) == len(expected)
    assert {name: error(released, box) for name, box in expected.items()} == pytest.approx(
        dict.fromkeys(expected, 0), abs=0.1
    )
    boxes = read_contents(path).boxes
    assert (boxes.classes == ODD).sum() == 9
    assert boxes.classes[boxes.difficult & boxes.ambiguous].tolist() == [ODD]
    assert sorted(boxes.origin) == ["accepted"] * 16 + ["added"] + ["adjusted"] * 4
    secrets = [text.encode() for text in vars(server.credentials()).values()]
    assert not any(secret in file.read_bytes() for file in path.rglob("*.*") for secret in secrets)
