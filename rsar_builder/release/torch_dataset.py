"""One split of a release as a torch dataset."""

from pathlib import Path
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from rsar_builder.config.section import Split
from rsar_builder.formats.manifest import Manifest
from rsar_builder.formats.parquet import read_contents
from rsar_builder.images.info import ImageFile
from rsar_builder.images.scene import open_scene
from rsar_builder.workspace.inventory import PSEUDO_LABEL


class Sample(TypedDict):
    stem: str
    image: Tensor
    """Grey uint8 (1, H, W). A raster of native depth is float32 or complex64 (bands, H, W)."""
    boxes: Tensor
    """float32 (N, 5), as `geometry.boxes` defines them: mmrotate's `le90`."""
    labels: Tensor
    """int64 (N,): places in the manifest's `classes`."""
    difficult: Tensor
    unreviewed: Tensor
    """bool (N,), both."""


class ReleaseDataset(Dataset[Sample]):
    """Samples differ in size, so give a DataLoader `collate_fn=list`."""

    def __init__(self, folder: Path, manifest: Manifest, split: Split) -> None:
        contents = read_contents(folder)
        indices = {name: index for index, name in enumerate(manifest.classes)}
        self._folder, self._boxes = folder, contents.boxes
        self._native_depth = manifest.native_depth
        self._images = [(image, rows) for image, rows in contents.by_image() if image.split == split]
        self._labels = np.array([indices[name] for name in contents.boxes.classes], np.int64)

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: int) -> Sample:
        image, rows = self._images[index]
        file = ImageFile(self._folder / image.path, image.width, image.height, image.suffix)
        whole = 0, 0, image.width, image.height
        if self._native_depth and image.stretch:
            from rsar_builder.images.raster import open_raster

            with open_raster(file) as raster:
                values = raster.read_native(*whole)
            pixels = torch.tensor(values.astype(np.complex64 if np.iscomplexobj(values) else np.float32))
        else:
            with open_scene(file) as scene:
                pixels = torch.tensor(scene.read(*whole, scene.size)[None])
        return Sample(
            stem=image.stem,
            image=pixels,
            boxes=torch.tensor(self._boxes.boxes[rows], dtype=torch.float32),
            labels=torch.tensor(self._labels[rows]),
            difficult=torch.tensor(self._boxes.difficult[rows]),
            unreviewed=torch.tensor(self._boxes.origin[rows] == PSEUDO_LABEL),
        )
