"""Writes the JSON Schemas in this folder from the code: `python -m schemas.generate`."""

import json
from pathlib import Path

from rsar_builder.config import Config
from rsar_builder.formats.manifest import Manifest

MODELS = {"rsar.toml.schema.json": Config, "manifest.schema.json": Manifest}


def schemas() -> dict[Path, str]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        Path(__file__).with_name(name): json.dumps(dialect | model.model_json_schema(), indent=2) + "\n"
        for name, model in MODELS.items()
    }


if __name__ == "__main__":
    for path, text in schemas().items():
        path.write_text(text, "utf-8")
