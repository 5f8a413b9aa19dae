"""The environment that the detector engine runs in. pip alone cannot install mmrotate."""

import io
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module, metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from platformdirs import user_data_path

from rsar_builder.errors import ModelError
from rsar_builder.progress import log

DEFAULT_FOLDER = user_data_path("rsar-builder") / "detector"

_CONDAS = ("micromamba", "mamba", "conda")
# mmcv 2.2.0 imports pkg_resources, which later versions of setuptools drop.
_CONDA_PACKAGES = ("python=3.11", "pip", "setuptools<80", "mmcv=2.2.0={build}*", "torchvision=*={build}*")
# OpenMMLab's own mmrotate on PyPI has no H2RBox-v2. This maintained fork has, under the same import names.
_PIP_PACKAGES = (
    "onedl-mmrotate==1.2.1",
    "onedl-mmdetection==3.5.1",
    "onedl-mmengine==0.10.12",
    "huggingface-hub>=1",
)


def install(folder: Path = DEFAULT_FOLDER, cuda: bool | None = None) -> Path:
    """Builds the environment with this package in it, or brings it up to date. Returns its `rsar`.

    By default it is built for CUDA where NVIDIA's driver is installed.
    """
    folder = folder.resolve()
    conda = next(filter(None, map(shutil.which, _CONDAS)), None)
    if conda is None:
        raise ModelError(
            "mmrotate's compiled operators come from conda-forge, and none of micromamba, mamba and conda "
            "is on PATH. Install one (https://mamba.readthedocs.io), then run this again."
        )
    exists = any(folder.glob("conda-meta/mmcv-2.2.0-*"))
    if not exists and folder.exists() and any(folder.iterdir()):
        raise ModelError(f"{folder} holds other files. Name a new or empty folder for the environment.")
    if cuda is None:
        cuda = shutil.which("nvidia-smi") is not None
    packages = [each.format(build="cuda" if cuda else "cpu") for each in _CONDA_PACKAGES]
    this_package = _this_package()
    log(f"Installing PyTorch and mmcv for {'CUDA' if cuda else 'the CPU'} in {folder}")
    channel = ["--override-channels", "--channel", "conda-forge"]
    _run(
        conda, "install" if exists else "create", "--yes", "--quiet", "--prefix", folder, *channel, *packages
    )
    log("Installing mmrotate and RSAR Builder")
    python = folder / "bin" / "python"
    _run(python, "-m", "pip", "install", "--quiet", "--no-warn-conflicts", *_PIP_PACKAGES, *this_package)
    _run(python, "-c", "import rsar_builder.labelling.detector")
    return folder / "bin" / "rsar"


def _this_package() -> list[str]:
    """pip's arguments for the RSAR Builder that is running, from where it was installed (PEP 610)."""
    records = (each.read_text("direct_url.json") for each in metadata.distributions(name="rsar-builder"))
    record = next(filter(None, records), None)
    if record is None:
        raise ModelError(
            "This copy of RSAR Builder does not record where it was installed from. "
            "Install it with `pip install .` in a clone, then run this again."
        )
    origin = json.loads(record)
    if origin.get("dir_info", {}).get("editable"):
        return ["--editable", url2pathname(urlsplit(origin["url"]).path)]
    if checkout := origin.get("vcs_info"):
        return [f"{checkout['vcs']}+{origin['url']}@{checkout['commit_id']}"]
    return [origin["url"]]


def _run(*command: str | Path) -> None:
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    if done.returncode:
        print(done.stdout, file=sys.stderr)
        raise ModelError(f"{Path(command[0]).name} failed as shown above. Put that right and run this again.")


@contextmanager
def quiet_mmengine() -> Iterator[None]:
    """mmengine logs and prints to stdout, which holds our results."""
    logger = import_module("mmengine.logging").MMLogger.get_current_instance()
    level = logger.level
    logger.setLevel("ERROR")
    try:
        with redirect_stdout(io.StringIO()):
            yield
    finally:
        logger.setLevel(level)


def import_mmrotate() -> None:
    """Fills mmrotate's registries, or says how to get it."""
    try:
        with quiet_mmengine():
            import_module("mmrotate.models.dense_heads.h2rbox_v2_head")
    except ImportError as error:
        command = DEFAULT_FOLDER / "bin" / "rsar"
        remedy = (
            f"Run this with {command} in place of rsar."
            if command.exists()
            else "Run `rsar detector install`, then run this with the rsar that it names."
        )
        raise ModelError(
            f"The detector engine needs mmrotate, which is not here ({error}). {remedy}"
        ) from error
