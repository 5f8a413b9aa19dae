import numpy as np
import pytest

from rsar_builder.simulation import simulate_scene


@pytest.fixture(scope="session")
def ships(tmp_path_factory):
    """Samples of 40 easy scenes, and their rotated truth."""
    import cv2

    from rsar_builder.images.info import ImageFile
    from rsar_builder.labelling.engine import Samples

    folder = tmp_path_factory.mktemp("ships")
    scenes = [simulate_scene(seed, 128, {"ship": 1}, (24, 40), inshore=0) for seed in range(40)]
    files = [ImageFile(folder / f"{number}.png", 128, 128, ".png") for number in range(len(scenes))]
    for file, scene in zip(files, scenes, strict=True):
        cv2.imwrite(str(file.path), scene.pixels)
    image = np.repeat(np.arange(len(scenes)), [len(scene.boxes) for scene in scenes])
    count = len(image)
    samples = Samples(
        files,
        image,
        np.concatenate([scene.envelopes for scene in scenes]),
        np.full(count, "ship", object),
        np.ones(count),
        np.zeros(count, bool),
        np.full((count, 5), np.nan),
    )
    return samples, np.concatenate([scene.boxes for scene in scenes])
