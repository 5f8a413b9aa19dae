"""Comparing file names as people mean them: whatever the case, the slashes or the suffix."""

import re
import unicodedata

from rsar_builder.config.section import Split
from rsar_builder.formats.splits import SPLIT_WORDS, split_of, words

_ROLE_WORDS = frozenset(
    {"images", "image", "jpegimages", "pngimages", "img", "imgs"}
    | {"labels", "label", "txt", "annotations", "annotation", "annfiles", "xml"}
)
_MOST_DIGITS = 12
_SUFFIXES = re.compile(r"(\.(jpe?g|png|bmp|tiff?|txt|xml|json))+$")


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/")


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def folder_split(path: str) -> Split | None:
    return split_of(path.split("/")[:-1])


def stem_of(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0]


def key_of(path: str) -> str:
    """What an image and its labels have in common: `a/B.jpg`, `b.txt` and `b.jpg.xml` all give `b`."""
    return _SUFFIXES.sub("", fold(path).rpartition("/")[2].strip()).strip()


def with_leading_zeros(name: str) -> list[str]:
    """`name`, and for a number all that it may have been: a spreadsheet turns 000012 into 12."""
    return [
        name,
        *(name.zfill(digits) for digits in range(len(name) + 1, _MOST_DIGITS + 1) if name.isdecimal()),
    ]


def telling_words(folder: str) -> frozenset[str]:
    """A folder's words but those, like `images` or `labels`, that only say what kind of file it holds."""
    return words(folder) - _ROLE_WORDS


def is_plain(folder: str) -> bool:
    """Whether any dataset might have a folder of this name, such as `JPEGImages` or `train2017`."""
    named = {word for word in words(folder) if not word.isdigit()}
    return bool(named) and named <= _ROLE_WORDS | SPLIT_WORDS.keys()


def printable(text: str) -> str:
    """`text` with escapes for what is not Unicode, such as the bytes of a name in another encoding."""
    return text.encode("utf-8", "backslashreplace").decode()
