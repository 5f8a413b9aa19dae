"""Each ready file, on a generated copy of its dataset's layout."""

from pathlib import Path

import pytest

from rsar_builder.ingest import ingest
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import read_classes

PIPELINES = Path(__file__).parents[2] / "pipelines"
BOX = [10, 20, 40, 20]


def ssdd(root):
    voc = "Official-SSDD-OPEN/BBox_SSDD/voc_style"
    for stem, split in ("000001", "test"), ("000002", "train"):
        for ending in "", f"_{split}":
            root.image(f"{voc}/JPEGImages{ending}/{stem}.jpg")
            root.voc(f"{voc}/Annotations{ending}/{stem}.xml", (10, 20, 50, 40))
        root.image(f"{voc}/JPEGImages_BBox_GT/{stem}.jpg")
        root.write(f"{voc}/ImageSets/Main/{split}.txt", stem)
    root.write(f"{voc}/ImageSets/Main/test_offshore.txt", "000001")


def hrsid(root):
    images = {
        f"P000{scene}_0_800_0_800.jpg": [{"segmentation": [[10, 20, 50, 25, 45, 40]]}] for scene in (1, 2)
    }
    for split, name in zip(("train", "test"), images, strict=True):
        root.image(f"HRSID_JPG/JPEGImages/{name}")
        root.coco(f"HRSID_JPG/annotations/{split}2017.json", {name: images[name]})
    root.coco("HRSID_JPG/annotations/train_test2017.json", images)
    root.coco("HRSID_JPG/inshore_offshore/inshore.json", images)


def sardet(root):
    for split, name in ("train", "0000001.jpg"), ("val", "0000002.png"), ("test", "0000003.bmp"):
        root.image(f"SARDet_100K/JPEGImages/{split}/{name}")
        root.coco(f"SARDet_100K/Annotations/{split}.json", {name: [BOX]})


@pytest.mark.parametrize(
    ("name", "layout", "splits", "classes"),
    [
        ("ssdd", ssdd, [1, 0, 1], ["ship"]),
        ("hrsid", hrsid, [1, 0, 1], ["ship"]),
        ("sardet-to-rsar", sardet, [1, 1, 1], ["ship", "aircraft", "car", "tank", "bridge", "harbor"]),
    ],
)
def test_a_ready_file_reads_its_layout_whole(folder, name, layout, splits, classes):
    root = folder("work")
    layout(root)
    root.write("rsar.toml", (PIPELINES / f"{name}.toml").read_bytes())
    with Workspace(root.path) as workspace:
        (found,) = ingest(workspace).sources
        assert (list(found.splits.values()), found.boxes, found.set_aside) == (splits, sum(splits), [])
        assert read_classes(workspace) == classes
