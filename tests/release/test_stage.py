import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from rsar_builder.clean import clean
from rsar_builder.config.release import FORMATS
from rsar_builder.errors import ConfigError, ReleaseError
from rsar_builder.formats.manifest import Tally, read_manifest
from rsar_builder.ingest import ingest
from rsar_builder.release import open_release, release
from rsar_builder.release.verification import verify
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.audit import store_draw

MORE = {"bay.png": ("train", (80, 80), [("ship", 40, 40, 30, 8, 0.7)])}

# Runs `rsar`, and is killed as it is about to open or rename a path that ends with the first argument.
KILLED_AT = """
import os, signal, sys
from rsar_builder.commands import main
end = sys.argv.pop(1)
def hook(event, arguments):
    if event in ("open", "os.rename") and ".draft" in str(arguments[0]) and str(arguments[0]).endswith(end):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
main()
"""


def test_the_default_is_rsars_layout_with_images_byte_for_byte(project, snapshot):
    made = release(project.workspace)
    files = snapshot(made.path)
    assert (made.version, made.created) == ("0.1.0", True)
    assert {name for name in files if name.startswith("test/")} == {
        "test/images/strait.bmp",
        "test/annfiles/strait.txt",
    }
    assert read_manifest(made.path).files.keys() == files.keys() - {"manifest.json"}
    for name, content in snapshot(project.workspace.root.parent / "coast").items():
        assert name.endswith(".json") or files[name.replace("/", "/images/")] == content


def test_several_formats_store_each_image_once(project):
    folder = release(project.workspace, formats=FORMATS).path
    assert len([path for path in folder.rglob("*") if path.suffix in (".jpg", ".png", ".bmp")]) == 5


def test_the_screen_and_the_manifest_count_unreviewed_boxes_by_split(project, rsar):
    project.decide("harbour", 0, "adjusted", [41, 30, 50, 12, 0.6], ambiguous=True)
    project.decide("strait", 0, "accepted")
    shown = [line.split() for line in rsar("release", "-w", project.workspace.root).stdout.splitlines()]
    assert ["train", "3", "4", "3", "1"] in shown
    assert ["test", "1", "1", "0", "0"] in shown
    manifest = read_manifest(project.workspace.releases / "0.1.0")
    assert {name: split.unreviewed for name, split in manifest.splits.items()} == {
        "train": 3,
        "val": 1,
        "test": 0,
    }
    assert manifest.splits["train"].origins == {"adjusted": 1, "pseudo_label": 3}
    assert (manifest.review.by_people, manifest.models[0].objects) == (2, 4)


def test_formats_come_from_the_settings_unless_the_command_names_some(project, rsar):
    project.configure("release", formats=["coco"])
    rsar("release", "-w", project.workspace.root)
    rsar("release", "-w", project.workspace.root, "--format", "Ultralytics,rsar")
    formats = [read_manifest(project.workspace.releases / each).formats for each in ("0.1.0", "0.1.1")]
    assert formats == [["coco"], ["dota", "yolo"]]
    assert (
        "no format 'voc'" in rsar("release", "-w", project.workspace.root, "--format", "voc", status=1).stderr
    )


def test_everything_is_released_or_excluded_with_its_reason(project):
    source = project.workspace.root.parent / "coast"
    (source / "train" / "edge.png").write_bytes(b"not an image")
    ingest(project.workspace)
    clean(project.workspace)
    project.decide("harbour", 1, "deleted")
    project.workspace.database.execute("UPDATE images SET dropped = 'a copy' WHERE stem = 'strait'")
    folder = release(project.workspace).path
    manifest = read_manifest(folder)
    assert manifest.sources[0].images == Tally(found=5, released=3, excluded=2)
    assert manifest.sources[0].boxes == Tally(found=6, released=2, excluded=4)
    listed = {each.file.rpartition("/")[2]: each for each in manifest.exclusions}
    assert {name: (each.kind, each.boxes) for name, each in listed.items()} == {
        "edge.png": ("image", 2),
        "strait.bmp": ("image", 1),
        "harbour.jpg": ("box", 1),
    }
    assert (listed["harbour.jpg"].reason, listed["harbour.jpg"].detail) == (
        "deleted in review",
        "oil tank at 100 70 120 90",
    )
    assert verify(folder).ok


def test_reviewed_only_leaves_out_whole_images(project):
    project.add("more", MORE, label=False)
    project.decide("harbour", 0, "accepted")
    project.decide("edge", 0, "accepted")
    project.decide("edge", 1, "deleted")
    opened = open_release(release(project.workspace, reviewed_only=True).path)
    assert set(opened.images()["image"]) == {"edge", "sea"}
    assert opened.objects()["origin"].tolist() == ["accepted"]
    assert sorted(
        each.boxes for each in opened.manifest.exclusions if each.reason == "has unreviewed boxes"
    ) == [1, 1, 1, 2]
    assert verify(opened.path).ok


def test_a_box_with_no_rotated_box_yet_stops_the_release(project):
    project.add("more", MORE, label=False)
    with pytest.raises(ReleaseError, match=r"bay\.png.*rsar label"):
        release(project.workspace)
    assert not project.workspace.releases.exists()


def test_settings_that_ingest_has_not_applied_stop_the_release(project):
    project.add("more", MORE)
    listed = project.workspace.config_path.read_text()
    project.configure("sources", "more", class_map={"ship": "boat"})
    with pytest.raises(ReleaseError, match="more has a class_map that is not applied"):
        release(project.workspace)
    ingest(project.workspace)
    clean(project.workspace)
    assert "boat" in read_manifest(release(project.workspace).path).classes
    project.workspace.config_path.write_text(listed[: listed.index("[sources.more]")])
    project.workspace.reload_config()
    with pytest.raises(ReleaseError, match="more is no longer in"):
        release(project.workspace)
    ingest(project.workspace)
    clean(project.workspace)
    assert [each.name for each in read_manifest(release(project.workspace).path).sources] == ["coast"]
    project.workspace.config_path.write_text(listed)
    project.workspace.reload_config()
    with pytest.raises(ReleaseError, match="more is not ingested yet"):
        release(project.workspace)


def test_nothing_to_release_is_an_error(empty):
    with pytest.raises(ReleaseError, match="no images"):
        release(empty.workspace)
    empty.add("more", MORE)
    with pytest.raises(ReleaseError, match="Every image still has an unreviewed box"):
        release(empty.workspace, reviewed_only=True)


def test_classes_that_dota_text_would_merge_are_refused(empty):
    empty.add("one", {"a.png": ("train", (64, 64), [("a b", 20, 20, 9, 5, 0), ("a_b", 40, 40, 9, 5, 0)])})
    with pytest.raises(ReleaseError, match="class_map"):
        release(empty.workspace)


def test_no_change_writes_nothing(project):
    release(project.workspace)
    paths = [project.workspace.releases, *project.workspace.releases.rglob("*")]
    before = [path.stat().st_mtime_ns for path in paths], project.workspace.database.total_changes
    again = release(project.workspace)
    assert (again.version, again.created) == ("0.1.0", False)
    assert ([path.stat().st_mtime_ns for path in paths], project.workspace.database.total_changes) == before


@pytest.mark.parametrize(
    ("change", "version", "note"),
    [
        (
            lambda p: p.configure("sources", "coast", licence="MIT"),
            "0.1.1",
            "Changed in the manifest: sources",
        ),
        (lambda p: p.configure("release", formats=["coco"]), "0.1.1", "Formats: coco (were dota, yolo)"),
        (lambda p: p.decide("edge", 0, "accepted"), "0.1.1", "Boxes with a changed origin: 1"),
        (lambda p: p.add("more", MORE), "0.2.0", "Images added: 1 (bay)"),
        (lambda p: p.decide("edge", 0, "adjusted", [6, 60, 44, 10, -0.2]), "1.0.0", "Boxes moved: 1"),
        (lambda p: p.decide("edge", 0, "adjusted", [6.05, 60, 44, 10, -0.3]), "1.0.0", "Boxes moved: 1"),
        (lambda p: p.decide("edge", 0, "deleted"), "1.0.0", "Boxes removed: 1"),
        (lambda p: p.decide("harbour", 1, "adjusted", class_name="ship"), "1.0.0", "Boxes reclassified: 1"),
        (lambda p: p.configure("dataset", classes=["ship"]), "1.0.0", "Classes: ship, oil tank"),
        (
            lambda p: p.workspace.database.execute("UPDATE images SET split = 'val' WHERE stem = 'sea'"),
            "1.0.0",
            "Images moved to another split: 1 (sea)",
        ),
    ],
)
def test_the_next_version_and_its_notes_follow_from_what_changed(project, change, version, note):
    project.configure("release", formats=["dota", "yolo"])
    release(project.workspace)
    change(project)
    clean(project.workspace)
    made = release(project.workspace)
    assert made.version == version
    assert note in (made.path / "NOTES.md").read_text("utf-8")


def test_a_given_version_is_used_and_never_overwritten(project, snapshot):
    first = release(project.workspace, "0.9.0")
    assert not release(project.workspace, "0.9.0").created
    assert release(project.workspace, "0.10.0").created
    before = snapshot(first.path)
    project.add("more", MORE)
    with pytest.raises(ReleaseError, match="never changes"):
        release(project.workspace, "0.9.0")
    assert release(project.workspace).version == "0.11.0"
    assert snapshot(first.path) == before


@pytest.mark.parametrize("version", ["../1.0.0", "1.0", "01.0.0", "1.0.0\n", ""])
def test_a_malformed_version_is_refused(project, version):
    with pytest.raises(ConfigError, match="three numbers"):
        release(project.workspace, version)


def test_another_workspace_in_another_folder_gives_the_same_bytes(project, tmp_path, snapshot):
    project.configure("release", formats=list(FORMATS), tile=64, overlap=8, tile_above=170)
    project.add("sar", {"scene.tif": ("val", (200, 90), [("ship", 60, 40, 30, 8, 1)])})
    other = type(project)(Workspace.create(tmp_path / "else where" / "other"), project.truth)
    with other.workspace:
        for name in ("coast", "sar"):
            shutil.copytree(tmp_path / name, other.workspace.root.parent / name, copy_function=shutil.copy)
        settings = project.workspace.config_path.read_text().replace(str(tmp_path), "..")
        other.workspace.config_path.write_text(settings)
        other.workspace.reload_config()
        for name in ("coast", "sar"):
            ingest(other.workspace, [name])
            clean(other.workspace)
            other.label()
        release(other.workspace, archive=True)
    release(project.workspace, archive=True)
    assert snapshot(other.workspace.releases) == snapshot(project.workspace.releases)


@pytest.mark.parametrize("moment", ["edge.png", "manifest.json", ".draft", ".zip"])
def test_a_killed_run_leaves_no_half_release_and_finishes_the_same(project, snapshot, moment):
    releases = project.workspace.releases
    release(project.workspace)
    project.add("more", MORE)
    release(project.workspace, archive=True)
    expected = snapshot(releases)
    shutil.rmtree(releases / "0.2.0")
    (releases / "0.2.0.zip").unlink()
    command = [sys.executable, "-c", KILLED_AT, moment, "release", "--archive", "-w", project.workspace.root]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    visible = sorted(name for name in os.listdir(releases) if not name.startswith("."))  # noqa: PTH208
    assert visible == (["0.1.0", "0.2.0"] if moment == ".zip" else ["0.1.0"])
    release(project.workspace, archive=True)
    assert snapshot(releases) == expected


def test_running_out_of_room_leaves_nothing_and_harms_no_earlier_release(project, snapshot):
    release(project.workspace)
    before = snapshot(project.workspace.releases)
    project.add("more", {"big.bmp": ("train", (400, 400), [])}, label=False)
    run = subprocess.run(
        [sys.executable, "-B", "-m", "rsar_builder", "release", "-w", project.workspace.root],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1
    assert run.stderr.splitlines()[-1].startswith("Error: No release was made")
    assert snapshot(project.workspace.releases) == before


def test_changing_a_released_image_touches_neither_its_source_nor_another_release(project, tmp_path):
    first, second = (release(project.workspace, version).path for version in ("1.0.0", "1.0.1"))
    original = (tmp_path / "coast/train/harbour.jpg").read_bytes()
    with (second / "train/images/harbour.jpg").open("r+b") as file:
        file.write(b"changed")
    assert (tmp_path / "coast/train/harbour.jpg").read_bytes() == original
    assert (first / "train/images/harbour.jpg").read_bytes() == original


@pytest.mark.parametrize("file", ["coast/train/edge.png", "sar/val/scene.tif"])
@pytest.mark.parametrize("spoil", [os.unlink, lambda path: path.write_bytes(path.read_bytes() + b"\0")])
def test_an_image_that_changed_since_ingest_is_not_released(project, tmp_path, file, spoil):
    project.add("sar", {"scene.tif": ("val", (64, 64), [("ship", 30, 30, 20, 8, 1)])})
    spoil(tmp_path / file)
    with pytest.raises(ReleaseError, match=f"{file} has changed or gone"):
        release(project.workspace)
    assert not list(project.workspace.releases.glob("*"))


def test_the_archive_unpacks_to_the_release_without_readers_caches(project, tmp_path, snapshot):
    folder = release(project.workspace).path
    expected = snapshot(folder)
    (folder / "train" / "labels.cache").write_bytes(b"cache")
    with zipfile.ZipFile(release(project.workspace, archive=True).archive) as archive:
        archive.extractall(tmp_path / "unpacked")
    assert snapshot(tmp_path / "unpacked" / "0.1.0") == expected


def test_a_damaged_release_is_not_archived(project):
    (release(project.workspace).path / "train/annfiles/sea.txt").write_text("\n")
    with pytest.raises(ReleaseError, match=r"sea\.txt was altered"):
        release(project.workspace, archive=True)
    assert not list(project.workspace.releases.glob("*.zip"))


def test_a_release_holds_no_path_address_or_workspace_id(project, tmp_path, snapshot):
    project.decide("harbour", 0, "accepted")
    database = project.workspace.database
    database.execute("UPDATE models SET description = ?", (json.dumps({"from": ["/home/a user/resnet"]}),))
    detail = f"{tmp_path}/coast/x.png cannot be read, nor 'C:\\Users\\a user\\x.png', nor A320/321/x"
    database.execute(
        "INSERT INTO set_aside VALUES ('coast', 'image', '/home/a user/x.png', 'gone', ?, 0)", (detail,)
    )
    folder = release(project.workspace, formats=FORMATS).path
    everything = b"".join(snapshot(folder).values())
    for secret in (str(tmp_path), "a user", "example.org", project.workspace.stamp("id")):
        assert secret.encode() not in everything
    assert read_manifest(folder).exclusions[0].detail == "x.png cannot be read, nor 'x.png', nor A320/321/x"


def test_the_card_gives_licences_and_the_audit_and_keeps_users_text_as_text(empty):
    ships = [("<b>|ship", 20 + 30 * index, 20, 20, 6, 0) for index in range(14)]
    empty.add("row", {"row.png": ("train", (450, 40), ships)})
    empty.configure("sources", "row", licence="Apache-2.0", citation="Someone,\n[2021](x)")
    store_draw(empty.workspace, range(1, 11))
    for index in range(10):
        empty.decide("row", index, "adjusted", [20 + 30 * index, 20, 20, 3 + 3 * (index % 2), 0])
    empty.workspace.database.execute("UPDATE decisions SET audit = 1")
    folder = release(empty.workspace).path
    audit = read_manifest(folder).audit
    assert (audit.sample, audit.population, audit.mean_iou.value) == (10, 4, pytest.approx(np.mean([0.5, 1])))
    card = (folder / "README.md").read_text("utf-8")
    assert "| 0 | \\<b\\>\\|ship | 14 |" in card
    assert "| row | Apache-2.0 | 1 | 1 | 14 | 0 | 14 | Someone, \\[2021\\](x) |" in card
    assert "mean IoU of 4 unreviewed labels at 0.750" in card
