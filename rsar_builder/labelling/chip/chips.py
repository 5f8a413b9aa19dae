"""Cutting a chip around each box, and sampling views from it."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rsar_builder.geometry.boxes import Floats, Integers
from rsar_builder.geometry.window import Window
from rsar_builder.images.crop import crop
from rsar_builder.images.parallel import map_ahead
from rsar_builder.images.patches import PATCH_SIDE, open_patched
from rsar_builder.images.scene import Pixels, Scene
from rsar_builder.labelling.engine import Samples
from rsar_builder.labelling.pose import frames, turn

CHIP_PIXELS = 128  # more keeps a long, thin ship's beam sharper, and costs memory for every box
CHIP_SIDE = PATCH_SIDE  # in diagonals of the horizontal box: room for every turned and jittered view
VIEW_PIXELS = 48


def cut_scene(scene: Scene, horizontal: Floats) -> list[Pixels]:
    centres, diagonals = frames(horizontal)
    places = np.column_stack([centres, diagonals * CHIP_SIDE]).tolist()
    return [crop(scene, Window.square(x, y, side, CHIP_PIXELS)) for x, y, side in places]


def cut_chips(samples: Samples, size: int) -> Iterator[Tensor]:
    """The samples' chips in order, in uint8 batches (≤ `size`, rows, columns)."""

    def cut_image(rows: Integers) -> list[Pixels]:
        with open_patched(samples.files[samples.image[rows[0]]]) as scene:
            return cut_scene(scene, samples.horizontal[rows])

    if not len(samples):
        return
    starts = np.flatnonzero(np.diff(samples.image)) + 1
    waiting: list[Pixels] = []
    for chips in map_ahead(cut_image, np.split(np.arange(len(samples)), starts)):
        waiting += chips
        while len(waiting) >= size:
            yield torch.from_numpy(np.stack(waiting[:size]))
            del waiting[:size]
    if waiting:
        yield torch.from_numpy(np.stack(waiting))


def _pixel_centres(device: torch.device) -> Tensor:
    """Of a view (rows × columns, 2), as (x, y) between −1 and 1."""
    steps = (torch.arange(VIEW_PIXELS, device=device) + 0.5) * (2 / VIEW_PIXELS) - 1
    return torch.cartesian_prod(steps, steps).flip(1)


@cache
def disc(device: torch.device) -> Tensor:
    """(rows, columns): 1 inside a view's inscribed circle, else 0."""
    return (_pixel_centres(device).square().sum(1) <= 1).float().view(VIEW_PIXELS, VIEW_PIXELS)


@cache
def _grid_basis(device: torch.device) -> Tensor:
    """Turns affine transforms (..., 6) into their grids in one product, not one for each view."""
    points = functional.pad(_pixel_centres(device), (0, 1), value=1)
    return torch.kron(points.T.contiguous(), torch.eye(2, device=device))


def sample_views(chips: Tensor, centre: Tensor, size: Tensor, angle: Tensor) -> Tensor:
    """V views (N, V, rows, columns) of each chip, with grey levels from 0 to 255.

    A view shows the rectangle of `size` (N, V, 2) at `centre` (N, V, 2), turned by `angle` (N, V), all
    in a pose's units. A negative size mirrors that axis.
    """
    axes = turn(torch.diag_embed(size / CHIP_SIDE), angle[..., None])
    transform = torch.cat([axes.flatten(2), centre * (2 / CHIP_SIDE)], -1)
    grid = (transform @ _grid_basis(chips.device)).view(len(chips), -1, VIEW_PIXELS, 2)
    views = functional.grid_sample(chips[:, None].float(), grid, padding_mode="border", align_corners=False)
    return views.view(*angle.shape, VIEW_PIXELS, VIEW_PIXELS)
