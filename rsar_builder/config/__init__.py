"""`rsar.toml`, a module for each of its tables."""

import tomllib
from pathlib import Path

from pydantic import ValidationError

from rsar_builder.config.clean import Clean
from rsar_builder.config.dataset import Dataset
from rsar_builder.config.detector import Detector
from rsar_builder.config.faults import setting_fault, syntax_fault
from rsar_builder.config.labelling import Labelling
from rsar_builder.config.release import Release
from rsar_builder.config.review import Review
from rsar_builder.config.section import Section
from rsar_builder.config.sources import Source
from rsar_builder.errors import ConfigError


class Config(Section):
    """The settings of one workspace. Every key has a default but a source's path."""

    dataset: Dataset = Dataset()
    sources: dict[str, Source] = {}
    clean: Clean = Clean()
    labelling: Labelling = Labelling()
    detector: Detector = Detector()
    review: Review = Review()
    release: Release = Release()


def read_config(path: Path) -> Config:
    try:
        text = path.read_text("utf-8-sig")
        return Config.model_validate(tomllib.loads(text))
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {syntax_fault(error, text)}") from error
    except ValidationError as error:
        faults = "; ".join(setting_fault(each, Config) for each in error.errors())
        raise ConfigError(f"{path}: {faults}. docs/configuration.md lists the settings.") from error
