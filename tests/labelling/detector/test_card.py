"""The dataset card's config, run as it is printed, and the loader that it prints."""

import re
from pathlib import Path

import pytest

pytest.importorskip("mmrotate", reason="needs the environment that `rsar detector install` builds")

import cv2
from mmengine import Config, DefaultScope
from mmrotate.registry import DATASETS

from rsar_builder.ingest import ingest_path
from rsar_builder.releasing import clean_and_release
from rsar_builder.simulation import write_source


@pytest.mark.parametrize("suffixes", [[".jpg"], [".jpg", ".png", ".bmp", ".tif"]])
def test_the_cards_config_loads_every_image(workspace, tmp_path, monkeypatch, suffixes):
    source = write_source(tmp_path / "drawn", tmp_path / "set/annfiles", 4, size=160)
    (tmp_path / "set/images").mkdir()
    for number, path in enumerate(sorted(source.images.iterdir())):
        saved = tmp_path / "set/images" / (path.stem + suffixes[number % len(suffixes)])
        cv2.imwrite(str(saved), cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
    workspace.config_path.write_text(
        '[dataset]\nclasses = ["oil tank", "船 \'<b>{{ fileDirname }}"]', "utf-8"
    )
    ingest_path(workspace, tmp_path / "set", split="train")
    folder = clean_and_release(workspace).release.path

    *modules, text = re.findall(r"```python\n(.*?)\n```", (folder / "README.md").read_text("utf-8"), re.S)
    for module in modules:
        (tmp_path / "any_suffix.py").write_text(module)
    (tmp_path / "config.py").write_text(text.replace("PATH/TO/RELEASE", str(folder)), "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    settings = Config.fromfile(tmp_path / "config.py").train_dataloader.dataset
    with DefaultScope.overwrite_default_scope("mmrotate"):
        dataset = DATASETS.build(dict(settings, pipeline=[{"type": "mmdet.LoadImageFromFile"}]))
        items = [dataset[row] for row in range(len(dataset))]
    assert [item["ori_shape"] for item in items] == [(160, 160)] * 4
    assert sum(len(item["instances"]) for item in items) == source.boxes
    assert dataset.metainfo["classes"][:2] == ("oil_tank", "船_'<b>{{_fileDirname_}}")


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_the_rsar_config_loads_images_of_every_suffix(tmp_path, split):
    source = write_source(tmp_path / "drawn", tmp_path / split / "annfiles", 3, size=160)
    (tmp_path / split / "images").mkdir()
    for path, suffix in zip(sorted(source.images.iterdir()), (".jpg", ".png", ".bmp"), strict=True):
        cv2.imwrite(str(tmp_path / split / "images" / (path.stem + suffix)), cv2.imread(str(path)))
    config = Config.fromfile(Path(__file__).parents[3] / "configs/mmrotate/h2rbox_v2_ucr_rsar.py")
    with DefaultScope.overwrite_default_scope("mmrotate"):
        dataset = DATASETS.build(dict(config[f"{split}_dataloader"].dataset, data_root=str(tmp_path)))
        samples = [dataset[row]["data_samples"] for row in range(len(dataset))]
    assert sorted(Path(sample.img_path).suffix for sample in samples) == [".bmp", ".jpg", ".png"]
    assert sum(len(sample.gt_instances) for sample in samples) == source.boxes
