"""`[release]`: what a release holds and how large scenes are cut."""

from typing import Literal, Self, TypeAlias, get_args

from pydantic import Field, model_validator

from rsar_builder.config.section import Section

FormatName: TypeAlias = Literal["dota", "coco", "yolo", "parquet", "geojson"]
FORMATS: tuple[FormatName, ...] = get_args(FormatName)
VERSION_PATTERN = r"^(0|[1-9][0-9]{0,8})\.(0|[1-9][0-9]{0,8})\.(0|[1-9][0-9]{0,8})$"


class Release(Section):
    formats: list[FormatName] = Field(["dota"], min_length=1)
    """The label formats. `dota` is RSAR's layout, and `yolo` is Ultralytics' OBB format."""
    reviewed_only: bool = False
    """Leave out every image that still has a box that no person drew or checked."""
    native_depth: bool = False
    """Release 16-bit, float and complex rasters with their own values, not stretched to 8 bits."""
    tile: int = Field(1024, ge=32, le=8192)
    """The side of a tile, in pixels."""
    overlap: int = Field(200, ge=0)
    """The least that neighbouring tiles share, in pixels. An object this small is whole in some tile."""
    tile_above: int | None = Field(None, ge=0)
    """An image with a longer side is tiled. Unset: 4096 for ordinary 8-bit images and 2048 for others."""
    least_visible: float = Field(0.1, ge=0, le=1)
    """The share of a cut object that a tile must show to list it."""

    @model_validator(mode="after")
    def _tiles_advance(self) -> Self:
        if self.overlap >= self.tile:
            raise ValueError(f"overlap ({self.overlap}) must be less than tile ({self.tile})")
        return self
