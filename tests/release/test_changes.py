import json
import shutil

from rsar_builder.clean import clean
from rsar_builder.release import diff, release


def test_diff_lists_what_was_added_removed_moved_and_reclassified(project, rsar):
    release(project.workspace)
    project.add("more", {"bay.png": ("train", (80, 80), [("ship", 40, 40, 30, 8, 0.7)])})
    project.decide("harbour", 0, "adjusted", [40, 30, 50, 12, -1.0])
    project.decide("harbour", 1, "adjusted", class_name="ship", ambiguous=True)
    project.decide("edge", 0, "deleted")
    project.workspace.database.execute("UPDATE images SET split = 'val' WHERE stem = 'strait'")
    clean(project.workspace)
    project.workspace.database.execute("UPDATE images SET dropped = 'blank' WHERE stem = 'sea'")
    release(project.workspace)
    shown = rsar("diff", "0.1.0", "1.0.0", "-w", project.workspace.root).stdout
    assert shown.split("\n\n")[0].splitlines() == [
        "image removed: sea (train)",
        "image moved: strait (test → val)",
        "image added: bay (train)",
        "box added: bay: ship at (40.0, 40.0)",
        "box removed: edge: ship at (6.0, 60.0)",
        "box moved: harbour: ship at (40.0, 30.0): "
        "(40.0, 30.0) 50.0×12.0 at 28.6° → (40.0, 30.0) 50.0×12.0 at -57.3°",
        "box reclassified: harbour: ship at (110.0, 80.0): oil tank → ship",
        "box flagged: harbour: ship at (110.0, 80.0): plain → difficult",
        "box reviewed: harbour: ship at (40.0, 30.0): pseudo_label → adjusted",
        "box reviewed: harbour: ship at (110.0, 80.0): pseudo_label → adjusted",
    ]
    folders = [project.workspace.releases / each for each in ("0.1.0", "1.0.0")]
    assert json.loads(rsar("diff", *folders, "--json").stdout)["images"][1]["old_split"] == "test"


def test_a_set_that_we_did_not_make_compares_by_geometry_whatever_its_order(project, tmp_path):
    ours = release(project.workspace).path
    for split in ("train", "val", "test"):
        shutil.copytree(ours / split, tmp_path / "theirs" / split)
    labels = tmp_path / "theirs/train/annfiles/edge.txt"
    lines = [line.split() for line in reversed(labels.read_text().splitlines())]
    labels.write_text("".join(" ".join([*line[2:8], *line[:2], *line[8:]]) + "\n" for line in lines))
    (tmp_path / "theirs/train/images/sea.png").write_bytes(b"other")
    changes = diff(ours, tmp_path / "theirs")
    assert [(each.change, each.image) for each in changes.images] == [("changed", "sea")]
    assert changes.boxes == []
