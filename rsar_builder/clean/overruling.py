"""Overruling findings. The ids are kept in `rsar.toml`, so the choice travels with the settings."""

from collections.abc import Collection

import tomlkit

from rsar_builder.errors import ConfigError
from rsar_builder.files import replacing
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.findings import read_findings


def overrule(workspace: Workspace, ids: Collection[str] = (), *, uphold: Collection[str] = ()) -> None:
    """Has the next cleaning leave the findings `ids` alone, and act again on those in `uphold`."""
    with workspace.writing():
        before = workspace.config.clean.overrule
        known = {finding.id for finding in read_findings(workspace)} | set(before)
        if unknown := [key for key in [*ids, *uphold] if key not in known]:
            raise ConfigError(
                f"{workspace.root} has no finding {unknown[0]}. `rsar clean --list` shows the findings' ids."
            )
        after = [key for key in dict.fromkeys([*before, *ids]) if key not in uphold]
        if after != before:
            settings = tomlkit.parse(workspace.config_path.read_text("utf-8-sig"))
            settings.setdefault("clean", {})["overrule"] = tomlkit.item(after).multiline(True)
            with replacing(workspace.config_path) as draft:
                draft.write_text(tomlkit.dumps(settings), "utf-8")
            workspace.reload_config()
