from pathlib import Path

from rsar_builder.formats.contents import Contents
from rsar_builder.formats.manifest import read_manifest


def read_dataset(folder: Path) -> tuple[Contents, dict[str, str]]:
    from rsar_builder.formats.parquet import read_contents

    return read_contents(folder), read_manifest(folder).files
