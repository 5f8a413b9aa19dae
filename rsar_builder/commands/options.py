"""Options that several commands take."""

import os
from functools import partial
from pathlib import Path

import click


def _from_home(_: click.Context, __: click.Parameter, root: Path) -> Path:
    """No shell expands `--workspace=~/work`."""
    return Path(os.path.expanduser(root))  # noqa: PTH111 - `Path` raises for a folder called ~old


def _outside_releases(context: click.Context, option: click.Parameter, given: Path) -> Path:
    from rsar_builder.formats.manifest import check_outside_releases

    root = _from_home(context, option, given)
    check_outside_releases(root, "-w DIR")
    return root


existing_path = click.Path(exists=True, path_type=Path)
existing_folder = click.Path(exists=True, file_okay=False, path_type=Path)

_workspace_option = partial(
    click.option,
    "-w",
    "--workspace",
    "root",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="The workspace.  [default: the current folder]",
)
workspace_option = _workspace_option(callback=_from_home)
new_workspace_option = _workspace_option(callback=_outside_releases)
"""For a command that may create the workspace."""
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
images_option = click.option(
    "--images",
    type=existing_folder,
    metavar="DIR",
    help="The folder of SOURCE's images, if it cannot be found.",
)
name_option = click.option("--name", help="SOURCE's name in the workspace.  [default: from its path]")
engine_option = click.option(
    "--engine", type=click.Choice(["chip", "detector"]), help="[default: as in rsar.toml, else chip]"
)
device_option = click.option(
    "--device", default="auto", show_default=True, metavar="DEVICE", help="auto, cpu, cuda or cuda:N."
)
model_option = click.option(
    "--model",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Label with a model that another workspace trained.",
)
