import json
import shutil

import pytest

from rsar_builder.errors import ReleaseError
from rsar_builder.ingest import ingest_path
from rsar_builder.release import release
from rsar_builder.release.verification import verify
from rsar_builder.simulation import write_source


@pytest.fixture
def leaking(workspace, tmp_path):
    """Rotated boxes, which need no labelling, with one image in both train and test."""
    source = write_source(tmp_path / "drawn", tmp_path / "truth", 3, size=160)
    first, second, third = sorted(source.images.iterdir())
    for split, images in {"train": {"a": first, "b": second}, "test": {"c": third, "d": first}}.items():
        for folder in ("images", "annfiles"):
            (tmp_path / "set" / split / folder).mkdir(parents=True)
        for stem, image in images.items():
            shutil.copy(image, tmp_path / f"set/{split}/images/{stem}{image.suffix}")
            shutil.copy(source.truth / f"{image.stem}.txt", tmp_path / f"set/{split}/annfiles/{stem}.txt")
    ingest_path(workspace, tmp_path / "set")
    return workspace


def test_the_function_refuses_what_is_not_cleaned(leaking):
    with pytest.raises(ReleaseError, match=r"clean\(workspace\)"):
        release(leaking)
    assert not leaking.releases.exists()


def test_the_command_cleans_first_and_only_when_that_is_due(leaking, rsar):
    assert "Dropped: 1 images" in rsar("release", "-w", leaking.root).stdout
    folder = leaking.releases / "0.1.0"
    assert sorted(path.stem for path in folder.glob("*/images/*")) == ["b", "c", "d"]
    assert verify(folder).ok
    assert "Clean" not in rsar("release", "-w", leaking.root).stdout


def test_cleaning_leaves_the_json_whole(leaking, rsar):
    assert json.loads(rsar("release", "-w", leaking.root, "--json").stdout)["excluded_images"] == 1


def test_an_empty_workspace_says_what_to_run(workspace, rsar):
    assert "rsar ingest" in rsar("release", "-w", workspace.root, status=1).stderr


def test_commands_take_a_version_and_name_the_versions_there_are(leaking, rsar):
    rsar("release", "-w", leaking.root)
    assert "passed" in rsar("verify", "0.1.0", "-w", leaking.root).stdout
    for command in (["verify"], ["report"], ["diff", "0.1.0"]):
        assert "versions are 0.1.0" in rsar(*command, "0.2.0", "-w", leaking.root, status=1).stderr
