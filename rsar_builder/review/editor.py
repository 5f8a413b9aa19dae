"""What annotators see around the picture: a project's tags, keys, instructions and settings."""

from collections.abc import Sequence
from importlib.resources import files
from itertools import cycle

from jinja2 import Template

from rsar_builder.review import regions
from rsar_builder.review.regions import Json
from rsar_builder.workspace.review_tasks import Purpose

MODEL_VERSION = "rsar"
"""Never changes: the editor opens only predictions of the project's version."""

_TITLES: dict[Purpose, str] = {"queue": "Review", "audit": "Audit", "missed": "Missed objects"}
_TITLE_LENGTH = 50
# Bright on grey, and apart from the orange of source boxes.
_COLOURS = ("#00b8ff", "#ff4a4a", "#b478ff", "#8fd400", "#00d2c8", "#5a82ff", "#d8d000", "#ff7fa8")


def project_settings(purpose: Purpose, dataset: str, texts: Sequence[str]) -> Json:
    labels = list(zip(texts, cycle(_COLOURS), strict=False))
    return {
        "title": f"{_TITLES[purpose]}: {dataset}"[:_TITLE_LENGTH],
        "label_config": _render("editor.xml", purpose=purpose, labels=labels, tags=regions),
        "expert_instruction": _render("instructions.html", purpose=purpose),
        "show_instruction": True,
        "show_skip_button": True,
        "enable_empty_annotation": True,
        "show_collab_predictions": True,
        "model_version": MODEL_VERSION,
        "sampling": "Uncertainty sampling" if purpose == "queue" else "Sequential sampling",
    }


def _render(name: str, **values: object) -> str:
    text = (files(__package__) / name).read_text("utf-8")
    return str(Template(text, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(values))
