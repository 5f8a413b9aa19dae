"""Prints what Ultralytics' own loader reads from a data.yaml. Run apart, since it patches PIL and torch."""

import importlib.metadata
import json
import os
import sys
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as settings:
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", YOLO_CONFIG_DIR=settings)
    # Ultralytics asks for torchvision's version when it is imported. Loading a dataset needs no more of it.
    version = importlib.metadata.version
    importlib.metadata.version = lambda name: "0.24.0" if name == "torchvision" else version(name)
    from ultralytics.data.dataset import YOLODataset
    from ultralytics.data.utils import check_det_dataset
    from ultralytics.utils import USER_CONFIG_DIR

    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # else it downloads them
        (USER_CONFIG_DIR / font).touch()
    data = check_det_dataset(sys.argv[1], autodownload=False)
    loaded = {}
    for split in ("train", "val", "test"):
        if data.get(split):
            dataset = YOLODataset(data[split], data=data, task="obb", imgsz=64, augment=False)
            for index, label in enumerate(dataset.labels):
                loaded[Path(label["im_file"]).stem] = {
                    "classes": [data["names"][int(each)] for each in label["cls"].ravel()],
                    "corners": [(points * label["shape"][::-1]).tolist() for points in label["segments"]],
                    "batched": len(dataset[index]["bboxes"]),
                }
    print(json.dumps(loaded))
