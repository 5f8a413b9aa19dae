import subprocess
import sys

import numpy as np
import pytest
import torch

from rsar_builder.labelling.chip.augment import Lighting
from rsar_builder.labelling.chip.chips import CHIP_PIXELS, CHIP_SIDE, sample_views
from rsar_builder.labelling.chip.engine import ChipEngine, restore
from rsar_builder.labelling.chip.pretraining import main as pretrain
from rsar_builder.labelling.model_file import read_model

CPU = torch.device("cpu")


def test_a_view_is_centred_turned_and_mirrored_as_asked():
    chip = torch.zeros(1, CHIP_PIXELS, CHIP_PIXELS)
    chip[0, 60:68, 88:96] = 255  # 28 px right of the centre
    centres = torch.tensor([[[0, 0], [0, 0], [0, 0], [28 / CHIP_PIXELS * CHIP_SIDE, 0]]])
    sizes = torch.tensor([[[1, 1], [1, 1], [-1, 1], [1, 1]]]) * CHIP_SIDE * 96 / CHIP_PIXELS
    views = sample_views(chip, centres, sizes, torch.tensor([[0, np.pi / 2, 0, 0]]))[0].numpy()
    found = [np.argwhere(view > 127).mean(0)[::-1] - 23.5 for view in views]
    np.testing.assert_allclose(found, [[14, 0], [0, -14], [-14, 0], [0, 0]])


def test_folding_batch_norm_changes_no_output():
    torch.manual_seed(0)
    network, views = ChipEngine("ucr2", CPU).heading, torch.rand(4, 2, 48, 48)
    network.low_precision = False
    with network.batch_normalised():
        network.train()(views, None)
        before = network.eval()(views, None)
    torch.testing.assert_close(network(views, None), before, atol=1e-5, rtol=1e-3)


def test_one_command_makes_a_starting_model_that_loads(tmp_path):
    arguments = [
        "--scenes",
        "6",
        "--steps",
        "5",
        "--batch",
        "8",
        "--device",
        "cpu",
        "--out",
        tmp_path / "start",
    ]
    with pytest.raises(SystemExit, match="0"):
        pretrain(list(map(str, arguments)))
    saved = read_model(tmp_path / "start")
    poses, _ = restore(saved.tensors, saved.settings, CPU).first_pass(torch.rand(3, CHIP_PIXELS, CHIP_PIXELS))
    assert saved.description["simulated_scenes"] == 6
    assert poses.isfinite().all()


def test_the_core_loads_without_shapely_pydantic_or_sql():
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['shapely', 'pydantic', 'rasterio', 'sqlite3']))\n"
        "from rsar_builder.labelling import chip, finish, style_search"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_lighting_shades_smoothly_and_lets_no_more_than_its_share_of_another_view_through():
    torch.manual_seed(0)
    shaded = Lighting(gamma=0, shade=0.3)(torch.zeros(500, 2, 48, 48)).log()
    assert shaded[..., 0, 0].std() == pytest.approx(0.3, abs=0.03)
    assert shaded.diff().abs().max() < 0.2
    dark_and_bright = torch.tensor([0.0, 100]).repeat(250).view(-1, 1, 1, 1).repeat(1, 2, 48, 48)
    dark = Lighting(gamma=0, ghost=0.35)(dark_and_bright)[::2] - 1
    assert dark.min() >= 0
    assert 33 < dark.max() <= 35
