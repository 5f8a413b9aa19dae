"""Remakes the guide's pictures and the README's screenshot, from simulated scenes and a real Label Studio.

python -m annotation.draw_pictures
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.browser import open_editor
from benchmarks.review_effort import read_truth
from rsar_builder import drawing, pipeline, review
from rsar_builder.geometry.boxes import corners, from_horizontal
from rsar_builder.images.scene import DecodedScene
from rsar_builder.simulation import simulate_scene, write_source
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.review_tasks import Task, read_tasks

PICTURES = Path(__file__).with_name("pictures")
SCREENSHOT = Path(__file__).parents[1] / "docs" / "images" / "review.png"
JPEG = {"type": "jpeg", "quality": 80}


def draw_examples() -> None:
    scene = simulate_scene(3, shares={"ship": 1}, lengths=(50, 70), inshore=0)
    box, window = scene.boxes[0], drawing.chip_window(scene.envelopes[0], 260)
    examples = {
        "good": box,
        "not along the object": box + np.array([0, 0, 0, 0, 0.35]),
        "too loose": box * [1, 1, 1.2, 2, 1],
        "the source's box, not turned": from_horizontal(scene.envelopes[0]),
    }
    chips = [
        drawing.captioned(
            drawing.draw_window(DecodedScene(scene.pixels), window, [(shown, drawing.LABEL_COLOUR)], 2),
            (caption, (255, 255, 255)),
        )
        for caption, shown in examples.items()
    ]
    (PICTURES / "boxes.jpg").write_bytes(drawing.encode(drawing.gallery(chips, len(chips)), ".jpg"))


def first_task(workspace: Workspace, kind: str) -> Task:
    return min(read_tasks(workspace, [kind]), key=lambda each: (each.score, each.remote_id)).task


def take_screenshots(workspace: Workspace, truth: np.ndarray) -> None:
    server = review.start(workspace)
    audit = review.push(workspace, audit=10)
    queue, images = review.push(workspace), review.push(workspace, whole_images=True, budget=1)
    with open_editor(server, queue.url) as editor:
        single = first_task(workspace, "single")
        editor.click(single, single.subjects[0].box[:2])
        editor.page.screenshot(path=PICTURES / "single.jpg", **JPEG)

        sheets = sorted(read_tasks(workspace, ["sheet"]), key=lambda each: each.score)
        editor.open_task(queue.url, sheets[len(sheets) // 2].remote_id)
        editor.page.screenshot(path=SCREENSHOT)

        editor.open(audit.url)
        blind = first_task(workspace, "audit")
        editor.press("Shift+R")
        for point in corners(truth[blind.subjects[0].object_id])[0, :3]:
            editor.click(blind, point)
        editor.page.screenshot(path=PICTURES / "audit.jpg", **JPEG)

        editor.open(images.url)
        editor.page.screenshot(path=PICTURES / "image.jpg", **JPEG)


def main() -> None:
    PICTURES.mkdir(exist_ok=True)
    draw_examples()
    with tempfile.TemporaryDirectory() as folder, Workspace.create(Path(folder, "workspace")) as workspace:
        source = write_source(
            Path(folder, "simulated"), Path(folder, "truth"), 60, size=(384, 256), lengths=(16, 120)
        )
        pipeline.run(workspace, source.labels, source.images)
        workspace.set_stamp("id", "0" * 32)  # the same audit sample every time
        try:
            take_screenshots(workspace, read_truth(workspace, source.truth))
        finally:
            review.stop(workspace)


if __name__ == "__main__":
    main()
