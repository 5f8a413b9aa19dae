import json
import shutil

import cv2
import pytest

from rsar_builder.clean import clean
from rsar_builder.config.release import FORMATS
from rsar_builder.files import hash_file
from rsar_builder.formats.manifest import seal
from rsar_builder.ingest import ingest
from rsar_builder.release import release
from rsar_builder.release.verification import verify
from rsar_builder.simulation import simulate_scene

BOX = "10 10 40 10 40 20 10 20 ship 0\n"


@pytest.fixture
def folder(project):
    return release(project.workspace, formats=FORMATS).path


@pytest.fixture
def foreign(tmp_path):
    """A sound set in RSAR's layout."""
    root = tmp_path / "RSAR"
    for seed, (split, stem) in enumerate([("train", "a"), ("train", "b"), ("test", "c")]):
        for part in ("images", "annfiles"):
            (root / split / part).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(root / split / "images" / f"{stem}.png", simulate_scene(seed).pixels)
        (root / split / "annfiles" / f"{stem}.txt").write_text(BOX)
    return root


def faults(folder, **options):
    return [(each.file, each.message) for each in verify(folder, **options).faults]


def rewrite_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    change(manifest)
    (folder / "manifest.json").write_bytes(seal(json.dumps(manifest).encode()))


def test_a_release_passes_without_its_workspace_or_sources(folder, tmp_path, rsar):
    moved = folder.rename(tmp_path / "download")
    shutil.rmtree(tmp_path / "coast")
    assert "passed, with 5 images and 6 boxes" in rsar("verify", moved).stdout
    assert json.loads(rsar("verify", moved, "--json").stdout)["warnings"] == []


def test_changing_or_removing_any_one_file_is_named(folder, snapshot):
    for name, content in snapshot(folder).items():
        (folder / name).write_bytes(content + b" ")
        assert faults(folder) == [(name, "was changed")]
        (folder / name).unlink()
        ((named, message),) = faults(folder)
        assert (named, message.startswith("is missing")) == (name, True)
        (folder / name).write_bytes(content)


@pytest.mark.parametrize("name", ["extra.txt", "train/images/extra.png", "train/images/x.cache", "val/.x"])
def test_an_added_file_is_named(folder, rsar, name):
    (folder / name).write_bytes(b"")
    assert f"fault: {name}: was added" in rsar("verify", folder, status=1).stdout


def test_an_added_link_to_a_folder_is_named(folder, tmp_path):
    (folder / "train" / "more").symlink_to(tmp_path / "coast")
    assert faults(folder) == [("train/more", "was added")]


@pytest.mark.parametrize(
    ("old", "new"), [(b'"licence": null', b'"licence": "MIT"'), (b'"checksum"', b'"x"'), (b"{", b"")]
)
def test_an_edited_manifest_is_named(folder, old, new):
    (folder / "manifest.json").write_bytes((folder / "manifest.json").read_bytes().replace(old, new, 1))
    assert [name for name, _ in faults(folder)] == ["manifest.json"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest["sources"][0]["boxes"].update(found=7), "coast had 7 boxes"),
        (
            lambda manifest: manifest["sources"][0]["images"].update(found=6, excluded=1),
            "gives reasons for 0",
        ),
        (lambda manifest: manifest["splits"]["val"].update(unreviewed=0), "counts for val"),
        (lambda manifest: manifest["classes"].remove("ship"), "has the class 'ship'"),
        (lambda manifest: manifest.update(rsar_builder_manifest=2), "Upgrade RSAR Builder"),
    ],
)
def test_counts_that_do_not_add_up_fail_even_with_right_checksums(folder, change, message):
    rewrite_manifest(folder, change)
    assert message in faults(folder)[0][1]


def test_a_label_file_that_disagrees_with_the_table_fails_even_with_right_checksums(folder):
    name = "test/annfiles/strait.txt"
    (folder / name).write_text(BOX)
    rewrite_manifest(folder, lambda manifest: manifest["files"].update({name: hash_file(folder / name)}))
    assert faults(folder) == [(name, "does not hold the boxes that objects.parquet lists")]


def test_a_leak_fails_unless_cleaning_declared_it(project, tmp_path, monkeypatch):
    for name in ("train/edge.png", "test/strait.bmp"):
        cv2.imwrite(tmp_path / "coast" / name, simulate_scene(1, size=(128, 128)).pixels)
    for split in ("train", "test"):
        document = json.loads((tmp_path / "coast" / f"{split}.json").read_text())
        document["images"] = [
            {"id": each["id"], "file_name": each["file_name"]} for each in document["images"]
        ]
        (tmp_path / "coast" / f"{split}.json").write_text(json.dumps(document))
    ingest(project.workspace)
    project.label()
    with monkeypatch.context() as patch:
        patch.setattr("rsar_builder.release.stage.is_cleaned", lambda _: True)
        ((first, message),) = faults(release(project.workspace).path)
    assert {first, message.removeprefix("is a copy of ")} == {
        "train/images/edge.png",
        "test/images/strait.bmp",
    }
    project.configure("clean", keep_official_splits=True)
    clean(project.workspace)
    result = verify(release(project.workspace).path)
    assert (result.ok, [each.check for each in result.warnings]) == (True, ["leaks"])


def test_a_sound_set_that_we_did_not_make_passes(foreign, rsar):
    assert "passed, with 3 images and 3 boxes" in rsar("verify", foreign).stdout
    assert verify(foreign).warnings == []


@pytest.mark.parametrize(
    ("line", "message", "is_fault"),
    [
        ("1 2 3 ship 0", "line 2: ", True),
        ("nan 10 40 10 40 20 10 20 ship 0", "NaN", True),
        ("1e200 10 40 10 40 20 10 20 ship 0", "box 2 has a coordinate that is absurd", True),
        ("5 5 9 9 9 9 5 5 ship 0", "box 2 has no area", True),
        ("10 10 40 20 40 10 10 20 ship 0", "box 2 has sides that cross", True),
        ("300 10 340 10 340 20 300 20 ship 0", "box 2 lies outside its image", True),
        ("10 10 60 10 40 40 30 40 ship 0", "box 2 is not a rectangle", False),
        (BOX.strip(), "box 2 repeats an earlier box", False),
        ("50 10 80 10 80 20 50 20 ship", "as mmrotate needs", False),
        ("", "as mmrotate needs", False),
    ],
)
def test_a_bad_line_in_a_foreign_set_is_named(foreign, line, message, is_fault):
    (foreign / "train/annfiles/b.txt").write_text(f"{BOX}{line}\n")
    result = verify(foreign)
    (problem,) = result.faults + result.warnings
    assert (problem.file, problem.is_fault, result.ok) == ("train/annfiles/b.txt", is_fault, not is_fault)
    assert message in problem.message


def test_missing_and_unreadable_files_of_a_foreign_set_are_named(foreign):
    (foreign / "train/images/a.png").unlink()
    (foreign / "train/annfiles/b.txt").write_bytes(b"\xff\xfe\xfd")
    (foreign / "test/images/d.png").write_bytes(b"junk")
    assert sorted((name, message[:14]) for name, message in faults(foreign)) == [
        ("test/images/d.png", "cannot be used"),
        ("test/images/d.png", "has no label f"),
        ("train/annfiles/a.txt", "has no image"),
        ("train/annfiles/b.txt", "cannot be read"),
    ]


def test_a_flipped_and_re_encoded_copy_in_another_split_is_a_leak(foreign):
    cv2.imwrite(foreign / "test/images/d.jpg", cv2.imread(foreign / "train/images/a.png")[:, ::-1])
    (foreign / "test/annfiles/d.txt").write_text(BOX)
    assert faults(foreign) == [("test/images/d.jpg", "is a copy of train/images/a.png")]
    assert faults(foreign, quick=True) == []


def test_a_folder_that_is_no_dataset_is_an_error(project, rsar):
    assert "neither a release nor" in rsar("verify", project.workspace.root, status=1).stderr
    assert str(release(project.workspace).path) in rsar("verify", project.workspace.root, status=1).stderr


def test_a_split_whose_labels_are_withheld_is_still_searched_for_leaks(foreign):
    shutil.rmtree(foreign / "test/annfiles")
    result = verify(foreign)
    assert result.ok
    assert [(each.file, each.message) for each in result.warnings] == [("test/images", "has no labels")]
    shutil.copy(foreign / "train/images/a.png", foreign / "test/images/d.png")
    assert faults(foreign) == [("train/images/a.png", "is a copy of test/images/d.png")]


def test_what_publishing_and_file_managers_leave_is_not_damage(folder):
    for name in (
        ".git/objects/ab",
        ".gitattributes",
        ".cache/huggingface/x.lock",
        "train/._images",
        "desktop.ini",
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / ".hidden").touch()
    assert faults(folder) == [(".hidden", "was added")]
