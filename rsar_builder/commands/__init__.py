"""The `rsar` command line: a module for each command, and no logic.

A module imports its stage inside the command, so that `rsar --help` loads no heavy library.
"""

import os
import sqlite3
from importlib import import_module
from typing import Any

import click

from rsar_builder import __version__
from rsar_builder.errors import RsarError

COMMANDS = (
    "run",
    "demo",
    "status",
    "ingest",
    "clean",
    "train",
    "label",
    "review",
    "release",
    "verify",
    "diff",
    "evaluate",
    "report",
    "detector",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (RsarError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except sqlite3.OperationalError as error:
            raise click.ClickException(f"The workspace's database cannot be used: {error}.") from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # its other kinds are faults of ours
                raise
            raise click.ClickException(
                f"The workspace's database is damaged: {error}. Restore workspace.sqlite from a backup."
            ) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="rsar")
def main() -> None:
    """Turn SAR datasets with horizontal boxes into a versioned dataset with rotated boxes."""
    # Torch's threads spin while they wait for each other, which makes training many times slower once
    # another program takes a core. A short spin keeps the gain on an idle machine. Read as torch is imported.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
        os.environ.setdefault("GOMP_SPINCOUNT", "2000")
