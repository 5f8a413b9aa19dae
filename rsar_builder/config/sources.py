"""`[sources.NAME]`: where a source lies and on what terms."""

from typing import Literal, TypeAlias

from pydantic import field_validator

from rsar_builder.config.faults import BACKSLASHES
from rsar_builder.config.section import Section, Split

FormatName: TypeAlias = Literal["dota", "voc", "coco", "yolo", "csv"]


class Source(Section):
    path: str
    """The source's folder or label file, absolute or relative to the workspace."""
    images: str | None = None
    """The folder of its images, where they do not lie beside the labels."""
    format: FormatName | None = None
    """Which labels to read, where the folder has several kinds. Unset: those that cover most images."""
    split: Split | None = None
    """Puts the whole source in one split. Unset: its own splits, or else a stable one by name."""
    licence: str | None = None
    citation: str | None = None
    url: str | None = None
    """Where the source is published."""
    class_map: dict[str, str] = {}
    """The source's class names, each with its name in the dataset. An empty name leaves the class out."""
    polygons: Literal["horizontal", "rotated"] = "horizontal"
    """`rotated` takes the smallest rectangle around each polygon as a person's rotated box."""
    follow_links: bool = False
    """Whether to read the few files that are links to a place outside the source."""

    @field_validator("path", "images")
    @classmethod
    def _as_typed(cls, path: str | None) -> str | None:
        # In double quotes, TOML reads the \t of data\train as a tab.
        if path and min(path) < " ":
            raise ValueError(f"{path!r} has a control character. {BACKSLASHES}")
        return path
