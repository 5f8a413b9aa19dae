"""What every table of `rsar.toml` has in common."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict

Split: TypeAlias = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")


class Section(BaseModel):
    """A misspelt key is an error, and a field's docstring becomes its description in the schema."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)
