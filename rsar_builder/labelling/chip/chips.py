"""Cutting a chip around each box, and sampling views from it."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rsar_builder.geometry.boxes import Floats
from rsar_builder.geometry.window import Window
from rsar_builder.images.crop import crop
from rsar_builder.images.parallel import map_ahead
from rsar_builder.images.scene import Pixels, Scene, open_scene
from rsar_builder.labelling.engine import Samples
from rsar_builder.labelling.pose import frames, turn

CHIP_PIXELS = 128  # more keeps a long, thin ship's beam sharper, and costs memory for every box
CHIP_SIDE = 1.6  # in diagonals of the horizontal box: room for every turned and jittered view
VIEW_PIXELS = 48


def cut_scene(scene: Scene, horizontal: Floats) -> list[Pixels]:
    centres, diagonals = frames(horizontal)
    places = np.column_stack([centres, diagonals * CHIP_SIDE]).tolist()
    return [crop(scene, Window.square(x, y, side, CHIP_PIXELS)) for x, y, side in places]


def cut_chips(samples: Samples, size: int) -> Iterator[Tensor]:
    """The samples' chips in order, in uint8 batches (≤ `size`, rows, columns)."""

    def cut_image(rows: Floats) -> list[Pixels]:
        with open_scene(samples.files[samples.image[rows[0]]]) as scene:
            return cut_scene(scene, samples.horizontal[rows])

    starts = np.flatnonzero(np.diff(samples.image)) + 1
    waiting: list[Pixels] = []
    for chips in map_ahead(cut_image, np.split(np.arange(len(samples)), starts)):
        waiting += chips
        while len(waiting) >= size:
            yield torch.from_numpy(np.stack(waiting[:size]))
            del waiting[:size]
    if waiting:
        yield torch.from_numpy(np.stack(waiting))


def pixel_centres(device: torch.device) -> Tensor:
    """Of a view (rows, columns, 2), as (x, y) between −1 and 1."""
    steps = (torch.arange(VIEW_PIXELS, device=device) + 0.5) * (2 / VIEW_PIXELS) - 1
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)


def sample_views(chips: Tensor, centre: Tensor, size: Tensor, angle: Tensor) -> Tensor:
    """V views (N, V, rows, columns) of each chip, with grey levels from 0 to 255.

    A view shows the rectangle of `size` (N, V, 2) at `centre` (N, V, 2), turned by `angle` (N, V), all
    in a pose's units. A negative size mirrors that axis.
    """
    axes = turn(torch.diag_embed(size / CHIP_SIDE), angle[..., None])
    grid = pixel_centres(chips.device).view(-1, 2) @ axes + centre[:, :, None] * (2 / CHIP_SIDE)
    views = functional.grid_sample(chips[:, None].float(), grid, padding_mode="border", align_corners=False)
    return views.view(*angle.shape, VIEW_PIXELS, VIEW_PIXELS)
