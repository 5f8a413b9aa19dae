"""Writing RSAR's layout: `SPLIT/annfiles/STEM.txt`, as mmrotate's DOTA loader reads it."""

from collections.abc import Sequence

from rsar_builder.errors import ReleaseError
from rsar_builder.formats.contents import DECIMALS, Contents, Files

_LINE = f"%.{DECIMALS}f " * 8 + "%s %d\n"


def dota_word(class_name: str) -> str:
    """A class as one word, with `_` for white space."""
    return "_".join(class_name.split()) or "_"


def dota_names(classes: Sequence[str]) -> dict[str, str]:
    """Each class's word, which must be its alone."""
    classes_by_word: dict[str, str] = {}
    for name in classes:
        word = dota_word(name)
        if classes_by_word.setdefault(word, name) != name:
            raise ReleaseError(
                f"The classes {classes_by_word[word]!r} and {name!r} would both be {word!r} in DOTA text, "
                "which has no spaces. Merge them or rename one with a source's class_map in rsar.toml."
            )
    return {name: word for word, name in classes_by_word.items()}


def dota_files(contents: Contents, classes: Sequence[str]) -> Files:
    """Corners are never clamped to the image, since that would bend the rectangle."""
    words, boxes = dota_names(classes), contents.boxes
    lines = [
        _LINE % (*points.tolist(), words[name], difficult)
        for points, name, difficult in zip(
            boxes.corners(), boxes.classes, boxes.difficult.tolist(), strict=True
        )
    ]
    for image, rows in contents.by_image():
        yield f"{image.split}/annfiles/{image.stem}.txt", "".join(lines[rows]).encode()
