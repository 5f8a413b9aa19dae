"""Opening a release from Python, as pandas tables or as a torch dataset."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rsar_builder.config.section import Split
from rsar_builder.errors import ReleaseError
from rsar_builder.formats.manifest import IMAGES_TABLE, OBJECTS_TABLE, Manifest, read_manifest

if TYPE_CHECKING:
    import pandas as pd

    from rsar_builder.release.torch_dataset import ReleaseDataset


@dataclass(frozen=True)
class OpenedRelease:
    path: Path
    manifest: Manifest

    def objects(self, split: Split | None = None) -> "pd.DataFrame":
        """A row for each box, with its class, origin, expected IoU and geometry."""
        return self._table(OBJECTS_TABLE, split)

    def images(self, split: Split | None = None) -> "pd.DataFrame":
        """A row for each image, backgrounds too, with its file, size and source."""
        return self._table(IMAGES_TABLE, split)

    def dataset(self, split: Split) -> "ReleaseDataset":
        from rsar_builder.release.torch_dataset import ReleaseDataset

        self._check(split)
        return ReleaseDataset(self.path, self.manifest, split)

    def _table(self, name: str, split: Split | None) -> "pd.DataFrame":
        import pandas as pd

        self._check(split)
        table = pd.read_parquet(self.path / name)
        return table if split is None else table[table["split"] == split].reset_index(drop=True)

    def _check(self, split: Split | None) -> None:
        if split is not None and split not in self.manifest.splits:
            raise ReleaseError(
                f"{self.path} has no split {split!r}. It has {', '.join(self.manifest.splits)}."
            )


def open_release(path: str | os.PathLike[str]) -> OpenedRelease:
    """Opens a release's folder, whatever its formats. It needs no workspace."""
    folder = Path(path).resolve()
    return OpenedRelease(folder, read_manifest(folder))
