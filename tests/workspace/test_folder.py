import sqlite3
import subprocess
import sys

import pytest

from rsar_builder.errors import ConfigError, WorkspaceError
from rsar_builder.workspace import Workspace


def test_a_plain_folder_is_refused_and_left_untouched(tmp_path):
    with pytest.raises(WorkspaceError, match="not a workspace"):
        Workspace(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_second_writer_is_told_to_wait_while_readers_go_on(workspace):
    workspace.set_stamp("stage", "before")
    with workspace.transaction(), Workspace(workspace.root) as other:
        workspace.set_stamp("stage", "during")
        assert other.stamp("stage") == "before"
        with pytest.raises(WorkspaceError, match="Another rsar command"):
            other.set_stamp("stage", "other")
    assert workspace.stamp("stage") == "during"


def test_a_killed_writer_leaves_no_lock_and_no_half_transaction(workspace):
    script = (
        "import os, sys; from rsar_builder.workspace import Workspace; w = Workspace(sys.argv[1])\n"
        "with w.transaction(): w.set_stamp('half', 'done'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, workspace.root]).returncode == 9
    workspace.set_stamp("next", "done")
    assert (workspace.stamp("half"), workspace.stamp("next")) == (None, "done")


def test_a_newer_format_is_refused(workspace):
    database = sqlite3.connect(workspace.root / "workspace.sqlite")
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(WorkspaceError, match=r"format 99.*Upgrade"):
        Workspace(workspace.root)


def test_settings_saved_by_notepad_read_the_same(workspace):
    workspace.config_path.write_bytes(b"\xef\xbb\xbf[labelling]\r\nseed = 7\r\n")
    workspace.reload_config()
    assert workspace.config.labelling.seed == 7


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[labelling]\nsede = 7", "labelling.sede"),
        (b"[labelling\n", "line 1"),
        ("[labelling]".encode("utf-16"), "UTF-8"),
        (b'[sources.a]\npath = "a"\nlicense = "MIT"', "did you mean licence"),
        (b'[source.a]\npath = "a"', "did you mean sources"),
        (b'[sources.a]\npath = "a"\nclasses = ["ship"]', r"under \[dataset\]"),
        (b'[sources]\npath = "a"', "a table of its own"),
        (b'[sources.SSDD v1]\npath = "a"', "quotes around the name"),
        (rb'sources.a.path = "C:\data"', "single quotes"),
        (rb'sources.a.path = "data\train"', "single quotes"),
        ("dataset.name = “x”".encode(), "straight quotes"),
        (b"clean.keep_official_splits = True", "true or false"),
        (b'release.formats = "coco"', r"\['coco'\]"),
        (b'dataset.classes = ["ship", " ship"]', "'ship' is listed twice"),
    ],
)
def test_bad_settings_name_the_cause(workspace, content, cause):
    workspace.config_path.write_bytes(content)
    with pytest.raises(ConfigError, match=cause):
        workspace.reload_config()


@pytest.mark.parametrize(("kept", "cause"), [(0, "is empty"), (8192, "is damaged")])
def test_a_damaged_database_is_named(tmp_path, rsar, kept, cause):
    Workspace.create(tmp_path).close()
    whole = (tmp_path / "workspace.sqlite").read_bytes()
    (tmp_path / "workspace.sqlite").write_bytes(whole[:kept].ljust(len(whole), b"x") if kept else b"")
    assert cause in rsar("status", "-w", tmp_path, status=1).stderr
