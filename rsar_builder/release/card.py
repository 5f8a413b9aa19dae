"""The dataset card and the release notes, in Markdown."""

import re
from collections import Counter
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from rsar_builder.formats.contents import Contents, Files
from rsar_builder.formats.dota.write import dota_word
from rsar_builder.formats.manifest import Manifest
from rsar_builder.release.changes import Changes

_MARKUP = re.compile(r"[\\`*\[\]<>|#&~$]|(?<![^\W_])_|_(?![^\W_])")
_LISTED = 50  # images that the notes name for each kind of change


class _Code(str):
    """Python for a code block, which is written as it is."""


def _literal(value: object) -> _Code:
    """One line, so that it cannot end its block."""
    # mmengine fills in {{ … }} in a config's text, and some Markdown readers take <tags> even here.
    return _Code(re.sub("[{<]", lambda found: f"\\x{ord(found[0]):x}", repr(value)))


def card_files(
    contents: Contents, manifest: Manifest, previous: Manifest | None, changes: Changes | None
) -> Files:
    templates = Environment(
        loader=PackageLoader(__package__),
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    images_out = Counter(each.reason for each in manifest.exclusions if each.kind == "image")
    boxes_out: Counter[str] = Counter()
    for each in manifest.exclusions:
        boxes_out[each.reason] += each.boxes
    card = templates.get_template("card.md").render(
        release=manifest,
        images_out=images_out,
        boxes_out=boxes_out,
        suffixes=sorted({image.suffix for image in contents.images}),
        dota_classes=_literal(tuple(map(dota_word, manifest.classes))),
        loader=_Code(files("rsar_builder.formats.dota").joinpath("any_suffix.py").read_text("utf-8").strip()),
    )
    yield "README.md", card.encode()
    notes = templates.get_template("notes.md").render(
        release=manifest,
        previous=previous,
        changes=changes,
        boxes=Counter(each.change for each in changes.boxes) if changes else None,
        listed=_LISTED,
    )
    yield "NOTES.md", notes.encode()


def _as_text(value: object) -> str:
    """Every value in a template passes through here, so users' text is never read as Markdown or HTML."""
    if isinstance(value, _Code):
        return value
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return _MARKUP.sub(r"\\\g<0>", " ".join(str(value).split()))
