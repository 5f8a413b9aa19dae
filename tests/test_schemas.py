import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

from schemas.generate import schemas

ROOT = Path(__file__).parents[1]


def test_the_schemas_are_current():
    stale = [path.name for path, text in schemas().items() if path.read_text("utf-8") != text]
    assert not stale, "run `python -m schemas.generate`"


def test_the_settings_schema_takes_the_ready_pipelines_and_refuses_a_misspelt_key():
    schema = json.loads((ROOT / "schemas" / "rsar.toml.schema.json").read_text("utf-8"))
    for path in (ROOT / "pipelines").rglob("*.toml"):
        jsonschema.validate(tomllib.loads(path.read_text("utf-8")), schema)
    with pytest.raises(jsonschema.ValidationError, match="formts"):
        jsonschema.validate({"release": {"formts": ["coco"]}}, schema)
