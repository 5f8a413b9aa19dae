"""Remakes the guide's pictures and the README's screenshot, from simulated scenes and a real Label Studio.

python -m annotation.draw_pictures
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.browser import open_editor
from benchmarks.review_effort import read_truth
from rsar_builder import drawing, pipeline, review
from rsar_builder.config.review import Review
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
    middle = np.abs(scene.boxes[:, :2] - 128).max(1).argmin()
    box, source_box = scene.boxes[middle], scene.envelopes[middle]
    window = drawing.chip_window(source_box, 260, 1.8)
    examples = {
        "good": box,
        "not along the object": box + np.array([0, 0, 0, 0, 0.35]),
        "too loose": box * [1, 1, 1.2, 2, 1],
        "the source's box, not turned": from_horizontal(source_box),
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
    workspace.set_stamp("id", "0" * 32)  # the same audit sample every time
    server, usual = review.start(workspace), workspace.config
    audit, images = review.push(workspace, audit=10), review.push(workspace, whole_images=True, budget=1)
    # However good the labels are, the least certain ship gets a task of its own.
    workspace.config = usual.model_copy(update={"review": Review(likely_mistake=1)})
    with open_editor(server, review.push(workspace, budget=1, classes=["ship"]).url) as editor:
        single = first_task(workspace, "single")
        editor.click(single, single.subjects[0].box[:2])
        editor.page.screenshot(path=PICTURES / "single.jpg", **JPEG)

        workspace.config = usual.model_copy(update={"review": Review(likely_mistake=0, doubtful_share=0)})
        review.push(workspace)
        editor.submit()
        editor.submit()
        editor.page.get_by_text("Annotation saved").last.wait_for(state="hidden")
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
            Path(folder, "simulated"), Path(folder, "truth"), 60, size=(384, 256), lengths=(30, 120)
        )
        pipeline.run(workspace, source.labels, source.images)
        try:
            take_screenshots(workspace, read_truth(workspace, source.truth))
        finally:
            review.stop(workspace)


if __name__ == "__main__":
    main()
