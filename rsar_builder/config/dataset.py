"""`[dataset]`: what is being built."""

import unicodedata
from collections import Counter

from pydantic import Field, field_validator

from rsar_builder.config.section import Section


def tidy(name: str) -> str:
    """A class's name as it is stored, whether it comes from the settings or from a source."""
    return " ".join(unicodedata.normalize("NFC", name).split())


class Dataset(Section):
    name: str = Field("dataset", min_length=1)
    description: str | None = None
    classes: list[str] = []
    """The classes in their released order. When empty, those of the sources in alphabetical order."""
    licence: str | None = None
    """The terms of your own work, the rotated labels. Each source's images keep the source's licence."""
    citation: str | None = None
    """How others should cite the dataset."""
    url: str | None = None
    """Where it is published."""

    @field_validator("classes")
    @classmethod
    def _distinct(cls, classes: list[str]) -> list[str]:
        names = list(map(tidy, classes))
        if "" in names:
            raise ValueError("a class has no name")
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"{twice[0]!r} is listed twice")
        return names
