import json
import os

import pytest

from rsar_builder.errors import SourceError
from rsar_builder.ingest import ingest, ingest_path
from rsar_builder.workspace.inventory import read_images, read_labels, read_set_aside

GOOD = (10, 20, 50, 40)


def reasons(workspace):
    return {(each.kind, each.file, each.reason, each.boxes) for each in read_set_aside(workspace)}


def stems(workspace):
    return [image.stem for image in read_images(workspace).values()]


@pytest.mark.parametrize(
    ("box", "reason"),
    [
        ((10, 20, 10, 40), "empty box"),
        ((50, 20, 10, 40), "empty box"),
        ((200, 20, 250, 40), "box outside its image"),
        ((0, 0, 1e300, 40), "box far larger than its image"),
        ((0.1, 0.2, 0.5, 0.4), "box smaller than a pixel"),
        (("nan", 20, 50, 40), "malformed box"),
        (("", 20, 50, 40), "malformed box"),
        ((*GOOD, " "), "no usable class"),
    ],
)
def test_a_bad_box_is_set_aside_and_never_leaves_background(workspace, source, box, reason):
    source.labelled("mixed", GOOD, box)
    source.labelled("only", box)
    ingest_path(workspace, source.path)
    assert stems(workspace) == ["mixed"]
    assert reasons(workspace) == {
        ("box", "mixed.png", reason, 1),
        ("box", "only.png", reason, 1),
        ("image", "only.png", "no usable box", 0),
    }


def test_a_box_that_reaches_past_the_edge_is_kept_as_it_is(workspace, source):
    source.labelled("a", (-5, 90, 30, 110))
    ingest_path(workspace, source.path)
    assert read_labels(workspace).horizontal.tolist() == [[-5, 90, 30, 110]]


def test_bad_files_are_counted_and_the_rest_goes_on(tmp_path, workspace, source, rsar):
    for stem in "good", "cut", "torn":
        source.labelled(stem)
    source.write("cut.png", (source.path / "cut.png").read_bytes()[:3000])
    source.write("torn.xml", "<annotation><object>")
    source.voc("gone.xml", GOOD, GOOD, filename="good.png")
    source.image("unlabelled.png")
    shown = rsar("ingest", source.path, "-w", workspace.root).stdout
    assert stems(workspace) == ["good"]
    assert reasons(workspace) == {
        ("image", "cut.png", "unreadable image", 1),
        ("file", "torn.xml", "unreadable labels", 0),
        ("image", "torn.png", "its labels are unreadable", 0),
        ("image", "gone", "missing image", 2),
        ("image", "unlabelled.png", "no labels", 0),
    }
    assert "set aside 1 image with 2 boxes: missing image" in shown
    listed = rsar("ingest", "--set-aside", "--json", "-w", workspace.root).stdout
    assert len(json.loads(listed)) == 5
    assert str(tmp_path) not in listed


@pytest.mark.parametrize("damage", ["utf-16", "garbage", "dangling link"])
def test_an_unreadable_yolo_file_is_not_background(workspace, source, damage):
    for stem in "ab":
        source.image(f"images/{stem}.png")
    source.write("labels/a.txt", "0 .5 .5 .1 .1")
    if damage == "dangling link":
        (source.path / "labels/b.txt").symlink_to("nowhere")
    else:
        source.write("labels/b.txt", "0 .5 .5 .1 .1".encode("utf-16") if damage == "utf-16" else "a ship")
    ingest_path(workspace, source.path)
    assert stems(workspace) == ["a"]


def test_a_source_with_nothing_usable_says_why_and_is_not_listed(workspace, source, folder):
    folder("holiday images").image("a.png")
    source.voc("a.xml", GOOD)
    with pytest.raises(SourceError, match=r"(?s)missing image \(1\).*--images"):
        ingest_path(workspace, source.path)
    assert not workspace.config.sources


def test_a_source_that_is_gone_changes_nothing(workspace, source):
    source.labelled("a")
    ingest_path(workspace, source.path)
    source.path.rename(source.path.with_name("elsewhere"))
    with pytest.raises(SourceError, match="is not there"):
        ingest(workspace)
    assert stems(workspace) == ["a"]


def test_paths_and_links_do_not_lead_out_of_the_source(workspace, folder, source, configure):
    private = folder("private")
    for stem in "ab":
        source.image(f"{stem}.png")
    (source.path / "link.png").symlink_to(private.image("linked.png"))
    (source.path / "loop").symlink_to("..")
    names = ["a.png", "/author/pc/b.png", "link.png", "../private/one.png", str(private.image("two.png"))]
    private.image("one.png")
    source.coco("all.json", dict.fromkeys(names, ([10, 20, 40, 20],)))
    ingest_path(workspace, source.path)
    assert stems(workspace) == ["a", "b"]
    assert reasons(workspace) == {
        ("image", "link.png", "link leaves the source", 1),
        ("image", "one.png", "path leaves the source", 1),
        ("image", "two.png", "path leaves the source", 1),
    }
    configure("follow_links = true")
    ingest(workspace)
    assert stems(workspace) == ["a", "b", "link"]


def test_a_source_whose_image_folder_is_a_link_is_read(workspace, folder, source):
    (source.path / "images").symlink_to(folder("disk").image("a.png").parent)
    source.voc("Annotations/a.xml", GOOD)
    assert ingest_path(workspace, source.path).sources[0].images == 1


def test_names_stay_text_and_one_that_is_not_unicode_is_set_aside(workspace, source):
    source.labelled("港口 #1 50%'", (*GOOD, "A320/321 &lt;船&gt;"))
    source.labelled(os.fsdecode("船".encode("gbk")))
    ingest_path(workspace, source.path)
    assert stems(workspace) == ["港口 #1 50%'"]
    assert read_labels(workspace).classes.tolist() == ["A320/321 <船>"]
    assert [each.reason for each in read_set_aside(workspace)] == ["name is not Unicode"]
