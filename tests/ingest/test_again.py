import shutil

import cv2
import numpy as np
import pytest

from rsar_builder.errors import ConfigError, SourceError
from rsar_builder.ingest import add_source, ingest, ingest_path, storing
from rsar_builder.releasing import clean_and_release
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import read_images, read_labels
from rsar_builder.workspace.sources import unfinished_sources

FIRST, SECOND, THIRD = (10, 20, 50, 40), (100, 20, 150, 60), (160, 70, 190, 90)


@pytest.fixture
def reviewed(workspace, source):
    """An image whose objects 1 and 2 a person has accepted, beside one with no objects."""
    source.labelled("a", FIRST, SECOND)
    source.image("sea.png")
    source.voc("sea.xml")
    ingest_path(workspace, source.path)
    with workspace.transaction() as database:
        database.execute(
            "INSERT INTO decisions (id, object_id, revision, verdict, cx, cy, w, h, theta,"
            " annotator, decided_at)"
            " SELECT id, id, 1, 'accepted', x0 + 20, y0 + 10, 30, 10, 0.5, 'simulated', '' FROM objects"
        )
        database.execute("UPDATE objects SET decision_id = id")


@pytest.fixture
def opened(monkeypatch):
    names, examine = [], storing.examine
    monkeypatch.setattr(storing, "examine", lambda path: names.append(path.name) or examine(path))
    return names


def origins(workspace):
    ingest(workspace)
    labels = read_labels(workspace)
    return dict(zip(labels.id.tolist(), labels.origin, strict=True))


def test_an_unchanged_source_writes_nothing(workspace, source, reviewed):
    before = workspace.database.total_changes, workspace.config_path.stat().st_mtime_ns
    assert not ingest_path(workspace, source.path).sources[0].changed
    assert (workspace.database.total_changes, workspace.config_path.stat().st_mtime_ns) == before


def test_only_new_images_are_decoded(workspace, source, reviewed, opened):
    source.labelled("b")
    (source.path / "a.png").touch()
    assert origins(workspace) == {1: "accepted", 2: "accepted", 3: "unlabelled"}
    assert opened == ["b.png"]


def test_objects_are_matched_by_geometry_and_not_by_line(workspace, source, reviewed):
    source.voc("a.xml", THIRD, (100.001, 20, 150, 60, "boat"), (12, 20, 52, 40))
    assert origins(workspace) == {1: "unlabelled", 2: "accepted", 3: "unlabelled"}
    labels = read_labels(workspace)
    assert labels.revision.tolist() == [2, 1, 1]
    assert labels.classes.tolist() == ["ship", "boat", "ship"]


def test_decisions_come_back_with_their_box_or_file(workspace, source, reviewed):
    source.voc("a.xml", SECOND)
    assert origins(workspace) == {2: "accepted"}
    source.write("a.xml", "<annotation>")
    assert origins(workspace) == {}
    source.voc("a.xml", SECOND, FIRST)
    assert origins(workspace) == {1: "accepted", 2: "accepted"}


def test_new_pixels_ask_for_review_again_but_new_bytes_do_not(workspace, source, reviewed):
    path = source.path / "a.png"
    cv2.imwrite(str(source.path / "a.bmp"), cv2.imread(str(path)))
    path.unlink()
    assert origins(workspace) == {1: "accepted", 2: "accepted"}
    source.image("a.bmp", seed=1)
    assert origins(workspace) == {1: "unlabelled", 2: "unlabelled"}


def test_an_image_moved_to_another_split_keeps_its_id(workspace, source, reviewed):
    (source.path / "test").mkdir()
    for name in "a.png", "a.xml":
        (source.path / name).rename(source.path / "test" / name)
    assert origins(workspace) == {1: "accepted", 2: "accepted"}
    assert (read_images(workspace)[1].stem, read_images(workspace)[1].split) == ("a", "test")


def test_a_renamed_source_keeps_its_decisions(workspace, reviewed):
    workspace.config_path.write_text(
        workspace.config_path.read_text().replace("sources.ships", "sources.boats")
    )
    workspace.reload_config()
    assert origins(workspace) == {1: "accepted", 2: "accepted"}
    assert {(image.source, image.stem) for image in read_images(workspace).values()} == {
        ("boats", "a"),
        ("boats", "sea"),
    }


def test_a_workspace_moves_with_its_sources(tmp_path, workspace, source, reviewed, opened):
    workspace.close()
    for each in workspace.root, source.path:
        shutil.copytree(each, tmp_path / "moved" / each.name, copy_function=shutil.copy)
        shutil.rmtree(each)
    with Workspace(tmp_path / "moved" / workspace.root.name) as moved:
        assert origins(moved) == {1: "accepted", 2: "accepted"}
        assert read_images(moved)[1].file.path.exists()
    assert not opened


def test_a_stopped_ingest_resumes_to_the_same_rows(tmp_path, workspace, source, monkeypatch):
    for number in range(9):
        source.labelled(f"{number % 2}/{number // 2}", FIRST, (1, 1, 1, 1), SECOND)
    with Workspace.create(tmp_path / "whole") as whole:
        ingest_path(whole, source.path)
        expected = [line for line in whole.database.iterdump() if "stamps" not in line]
    commits, store = iter(range(2)), storing.store_fingerprints

    def stop_in_third_batch(*arguments):
        if next(commits, None) is None:
            raise KeyboardInterrupt
        store(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(storing, "_IMAGES_A_COMMIT", 2)
        patch.setattr(storing, "store_fingerprints", stop_in_third_batch)
        with pytest.raises(KeyboardInterrupt):
            ingest_path(workspace, source.path)
    assert (len(read_images(workspace)), list(unfinished_sources(workspace))) == (4, ["ships"])
    ingest(workspace)
    assert [line for line in workspace.database.iterdump() if "stamps" not in line] == expected


def test_a_later_source_takes_a_prefix_and_no_name_changes(workspace, folder):
    for name, stem in ("zeta", "Tile"), ("alpha", "tile"):
        ingest_path(workspace, folder(name).labelled(stem).parent)
    assert [image.stem for image in read_images(workspace).values()] == ["Tile", "alpha_tile"]


def test_listing_a_source_keeps_the_users_comments(workspace, source, folder, configure):
    source.labelled("a")
    assert add_source(workspace, source.path) == "ships"
    configure('licence = "CC-BY-4.0"  # from its web page')
    assert add_source(workspace, folder("other/ships/annotations").coco("train.json", {})) == "ships-train"
    assert add_source(workspace, folder("new").path, name="ships") == "ships"
    assert workspace.config.sources["ships"].path == "../new"
    assert 'licence = "CC-BY-4.0"  # from its web page' in workspace.config_path.read_text()
    with pytest.raises(ConfigError, match="no source 'boats'"):
        ingest(workspace, ["boats"])


@pytest.mark.parametrize(
    ("kind", "part"), [("dota", ""), ("dota", "train"), ("dota", ".."), ("coco", ""), ("yolo", "train")]
)
def test_our_own_release_keeps_each_boxs_origin(tmp_path, workspace, source, kind, part):
    source.labelled("a", (*FIRST, "oil tank"), SECOND)
    ingest_path(workspace, source.path, split="train")
    with workspace.transaction() as database:
        database.execute(
            "UPDATE objects SET cx = 30, cy = 30, w = 40, h = 20, theta = 0,"
            " origin = 'pseudo_label', expected_iou = 0.75 WHERE id = 1"
        )
        database.execute(
            "UPDATE objects SET cx = 125, cy = 40, w = 50, h = 11, theta = 0.7,"
            " origin = 'adjusted' WHERE id = 2"
        )
    released = clean_and_release(workspace, formats=[kind]).release.path
    with Workspace.create(tmp_path / "second") as second:
        ingest_path(second, released / part)
        labels = read_labels(second)
    assert labels.origin.tolist() == ["pseudo_label", "adjusted"]
    assert labels.classes.tolist() == ["oil tank", "ship"]
    assert labels.split.tolist() == ["train", "train"]
    np.testing.assert_allclose(labels.expected_iou, [0.75, np.nan])
    np.testing.assert_allclose(labels.boxes, read_labels(workspace).boxes, atol=0.02)


def test_a_source_given_at_its_new_place_is_the_same_source(workspace, source, tmp_path):
    source.image("pictures/a.png")
    source.voc("labels/a.xml", FIRST)
    ingest_path(workspace, source.path, source.path / "pictures")
    (tmp_path / "disk").mkdir()
    ingest_path(workspace, source.path.rename(tmp_path / "disk/ships"))
    assert {name: (each.path, each.images) for name, each in workspace.config.sources.items()} == {
        "ships": ("../disk/ships", None)
    }
    assert [image.stem for image in read_images(workspace).values()] == ["a"]


def test_a_new_path_while_a_source_is_gone_needs_a_name(workspace, source, reviewed, tmp_path):
    renamed = source.path.rename(tmp_path / "boats")
    with pytest.raises(ConfigError, match="pass --name ships"):
        ingest_path(workspace, renamed)
    ingest_path(workspace, renamed, name="ships")
    assert read_labels(workspace).origin.tolist() == ["accepted", "accepted"]


def test_a_folder_whose_name_starts_with_a_tilde_is_found(workspace, folder, configure):
    folder("workspace/~old ships").labelled("a")
    configure('[sources.old]\npath = "~old ships"')
    assert ingest(workspace).sources[0].images == 1


@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        ("*/labels/a.txt", "was edited"),
        ("annotations/*.json", "was edited"),
        ("objects.parquet", "pseudo-labels"),
    ],
)
def test_a_release_is_refused_where_reading_it_would_lose_edits_or_origins(
    tmp_path, workspace, reviewed, damaged, cause
):
    released = clean_and_release(workspace, formats=["dota", "coco", "yolo"]).release.path
    next(released.glob(damaged)).write_text("")
    with Workspace.create(tmp_path / "second") as second, pytest.raises(SourceError, match=cause):
        ingest_path(second, released)
