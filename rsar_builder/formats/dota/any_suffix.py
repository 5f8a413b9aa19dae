"""mmrotate's DOTA loader, for a folder whose images have several suffixes."""

from pathlib import Path
from typing import Any

from mmrotate.datasets import DOTADataset
from mmrotate.registry import DATASETS


@DATASETS.register_module(force=True)
class AnySuffixDOTADataset(DOTADataset):  # type: ignore[misc]
    def load_data_list(self) -> list[dict[str, Any]]:
        paths = Path(self.data_prefix["img_path"]).iterdir()
        # Ultralytics caches each image as an array beside it.
        files = {path.stem: path for path in paths if path.suffix != ".npy"}
        items: list[dict[str, Any]] = super().load_data_list()
        for item in items:
            if path := files.get(item["img_id"]):
                item.update(img_path=str(path), file_name=path.name)
        return items
