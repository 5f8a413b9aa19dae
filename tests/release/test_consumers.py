"""Each format, loaded by the tool that people load it with."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import mlcroissant
import numpy as np
import pytest
import torch
from pycocotools.coco import COCO

from rsar_builder.clean import clean
from rsar_builder.config.release import FORMATS
from rsar_builder.errors import ReleaseError
from rsar_builder.geometry.boxes import corners, envelope
from rsar_builder.ingest import add_source, ingest
from rsar_builder.release import diff, open_release, release
from rsar_builder.release.verification import verify
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import read_images, read_labels

CORNERS = ["x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"]


@pytest.fixture
def folder(project):
    return release(project.workspace, formats=FORMATS).path


def assert_same(loaded, truth):
    """`loaded` gives each stem's classes and corners."""
    assert loaded.keys() == truth.keys()
    for stem, (classes, boxes) in truth.items():
        assert list(loaded[stem][0]) == classes
        assert np.reshape(loaded[stem][1], (-1, 4, 2)) == pytest.approx(corners(boxes), abs=0.01)


def load_with_ultralytics(folder):
    script = Path(__file__).with_name("load_with_ultralytics.py")
    run = subprocess.run([sys.executable, script, folder / "data.yaml"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout.splitlines()[-1])


def test_dota_text_has_ten_fields_a_line_and_unclamped_corners(empty):
    empty.add(
        "one",
        {"a.png": ("train", (40, 40), [("oil  tank", 5, 20, 30, 10, 0)]), "b.png": ("train", (40, 40), [])},
    )
    labels = release(empty.workspace).path / "train" / "annfiles"
    assert (
        labels / "a.txt"
    ).read_bytes() == b"-10.00 15.00 20.00 15.00 20.00 25.00 -10.00 25.00 oil_tank 0\n"
    assert (labels / "b.txt").read_bytes() == b""


def test_pycocotools_gets_every_box(project, folder):
    loaded = {}
    for split in ("train", "val", "test"):
        coco = COCO(folder / "annotations" / f"{split}.json")
        assert min(coco.cats) == 1
        for key, image in coco.imgs.items():
            assert (folder / split / "images" / image["file_name"]).is_file()
            stem, found = Path(image["file_name"]).stem, coco.imgToAnns[key]
            loaded[stem] = (
                [coco.cats[each["category_id"]]["name"] for each in found],
                [each["segmentation"] for each in found],
            )
            for each, (x0, y0, x1, y1) in zip(found, envelope(project.truth[stem][1]), strict=True):
                assert each["bbox"] == pytest.approx([x0, y0, x1 - x0, y1 - y0], abs=0.02)
                assert 0 < coco.annToMask(each).sum() <= 1.1 * each["area"]
        assert len(coco.loadRes([{**each, "score": 1} for each in coco.anns.values()]).anns) == len(coco.anns)
    assert_same(loaded, project.truth)


def test_ultralytics_drops_no_image_and_its_cache_is_no_damage(project):
    project.configure("release", tile=128, overlap=16, tile_above=200)
    cut = [("ship", 132, 60, 60, 12, 0.2), ("ship", 200, 108, 300, 20, 0.1), ("ship", 104, 104, 50, 14, 0.8)]
    project.add("wide", {"wide.png": ("train", (352, 240), cut)})
    folder = release(project.workspace, formats=["yolo"]).path
    loaded = load_with_ultralytics(folder)
    opened = open_release(folder)
    counts = opened.objects()["image"].value_counts()
    assert {stem: each["batched"] for stem, each in loaded.items()} == {
        stem: counts.get(stem, 0) for stem in opened.images()["image"]
    }
    del project.truth["wide"]
    whole = {stem: (each["classes"], each["corners"]) for stem, each in loaded.items() if "__" not in stem}
    assert_same(whole, project.truth)
    assert (folder / "train" / "labels.cache").exists()
    assert verify(folder).ok


def test_mlcroissant_validates_and_loads_every_box(project, folder):
    dataset = mlcroissant.Dataset(folder / "croissant.json")
    assert dataset.metadata.version == "0.1.0"
    loaded = {each["images/image"].decode(): ([], []) for each in dataset.records("images")}
    for record in dataset.records("objects"):
        classes, points = loaded[record["objects/image"].decode()]
        classes.append(record["objects/class"].decode())
        points.append([record[f"objects/{name}"] for name in CORNERS])
    assert_same(loaded, project.truth)
    sizes = {each["pixels/file"].decode(): each["pixels/image"].size for each in dataset.records("pixels")}
    assert (len(sizes), sizes["train/images/harbour.jpg"]) == (5, (160, 120))


def test_our_own_ingest_gets_every_box_with_its_origin(project, tmp_path):
    project.decide("harbour", 0, "accepted")
    folder = release(project.workspace, formats=FORMATS).path
    with Workspace.create(tmp_path / "again") as again:
        add_source(again, folder)
        ingest(again)
        clean(again)
        labels = read_labels(again)
        mine = {image.stem: labels[labels.image_id == key] for key, image in read_images(again).items()}
        assert_same({stem: (each.classes, corners(each.boxes)) for stem, each in mine.items()}, project.truth)
        assert list(mine["harbour"].origin) == ["accepted", "pseudo_label"]
        changes = diff(folder, release(again).path)
    assert changes.images == changes.boxes == []


def test_the_manifest_fits_its_schema(folder):
    schema = json.loads((Path(__file__).parents[2] / "schemas" / "manifest.schema.json").read_text())
    jsonschema.validate(json.loads((folder / "manifest.json").read_bytes()), schema)


def test_pandas_gets_every_box_with_its_origin_and_expected_iou(project):
    project.decide("strait", 0, "accepted")
    opened = open_release(release(project.workspace, formats=["parquet"]).path)
    table = opened.objects()
    rows = {stem: table[table["image"] == stem] for stem in opened.images()["image"]}
    assert_same(
        {stem: (each["class"], each[CORNERS].to_numpy()) for stem, each in rows.items()}, project.truth
    )
    assert opened.objects("train")["expected_iou"].tolist() == [0.8] * 4
    assert opened.objects("test")["origin"].tolist() == ["accepted"]
    assert opened.objects("test")["expected_iou"].isna().all()


def test_torch_loads_a_split(project, folder):
    opened = open_release(folder)
    (batch,) = torch.utils.data.DataLoader(opened.dataset("train"), batch_size=8, collate_fn=list)
    samples = {sample["stem"]: sample for sample in batch}
    assert samples.keys() == {"harbour", "edge", "sea"}
    assert (samples["harbour"]["image"].shape, samples["harbour"]["image"].dtype) == (
        (1, 120, 160),
        torch.uint8,
    )
    assert samples["harbour"]["boxes"].numpy() == pytest.approx(project.truth["harbour"][1])
    assert [opened.manifest.classes[index] for index in samples["harbour"]["labels"]] == ["ship", "oil tank"]
    assert samples["sea"]["boxes"].shape == (0, 5)
    with pytest.raises(ReleaseError, match="It has train, val, test"):
        opened.dataset("validation")
