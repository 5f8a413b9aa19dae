import numpy as np
import pytest

from rsar_builder.errors import SourceError
from rsar_builder.ingest import ingest, ingest_path
from rsar_builder.ingest.splits import stable_split
from rsar_builder.workspace.inventory import read_images, read_labels, read_set_aside

BOX = [10, 20, 40, 20]
TILTED = [50, 10, 90, 40, 84, 48, 44, 18]  # 50 × 10, turned by atan(3/4)
UPRIGHT = [10, 20, 50, 20, 50, 40, 10, 40]
YOLO_BOX = "0 0.15 0.3 0.2 0.2"


def splits(workspace):
    return {image.name: image.split for image in read_images(workspace).values()}


def dota(*outlines):
    return "".join(f"{' '.join(map(str, outline))} ship 0\n" for outline in outlines)


@pytest.mark.parametrize(
    ("sample", "kind", "images", "boxes", "rotated"),
    [
        ("ssdd-voc", "voc", 4, 8, 0),
        ("ssdd-rotated-voc", "voc", 4, 8, 8),
        ("ssdd-coco", "coco", 4, 8, 0),
        ("ssdd-yolo", "yolo", 4, 8, 0),
        ("sar-ship-dataset", "voc", 6, 42, 0),
        ("ls-ssdd", "voc", 10, 2, 0),
        ("sar-aircraft", "voc", 9, 26, 0),
        ("hrsid-roboflow", "yolo", 4, 6, 0),
        ("dota", "dota", 1, 64, 64),
    ],
)
def test_published_samples_give_their_counts(workspace, real_data, sample, kind, images, boxes, rotated):
    (found,) = ingest_path(workspace, real_data / "samples" / sample).sources
    assert (found.format, found.images, found.boxes, found.rotated) == (kind, images, boxes, rotated)


@pytest.mark.parametrize(
    ("kind", "name", "text"),
    [
        ("yolo", "labels/a.txt", YOLO_BOX),
        ("yolo", "labels/A.PNG.TXT", "0 .05 .2 .25 .2 .25 .4 .05 .4"),
        ("yolo", "labels/a.txt", "0 .05 .3 .15 .2 .25 .3 .2 .35 .15 .4"),
        ("dota", "labelTxt/a.txt", dota(UPRIGHT)),
        ("csv", "boxes.csv", "File name;X min;Y min;X max;Y max;Class\nC:\\my\\A.png;10,0;20;50;40;ship"),
    ],
)
def test_every_format_gives_the_same_horizontal_box(workspace, source, kind, name, text):
    source.image("images/a.png")
    source.write(name, text)
    source.write("README.txt", "Ships, as seen by radar in 2019.")
    assert ingest_path(workspace, source.path).sources[0].format == kind
    labels = read_labels(workspace)
    assert labels.horizontal.tolist() == [[10, 20, 50, 40]]
    assert labels.arrived_horizontal.all()


def test_a_rotated_source_keeps_its_upright_boxes_too(workspace, source):
    source.image("a.png")
    source.write("a.txt", dota(TILTED, UPRIGHT))
    ingest_path(workspace, source.path)
    labels = read_labels(workspace)
    assert labels.origin.tolist() == ["source", "source"]
    np.testing.assert_allclose(
        labels.boxes, [[67, 29, 50, 10, np.arctan2(3, 4)], [30, 30, 40, 20, 0]], atol=1e-9
    )


def test_one_slip_does_not_make_a_horizontal_source_rotated(workspace, source):
    source.image("a.png")
    source.write("a.txt", dota(TILTED, *[np.add(UPRIGHT, [shift, 0] * 4) for shift in range(99)]))
    assert ingest_path(workspace, source.path).sources[0].rotated == 1


def test_yolo_corners_are_scaled_before_the_rectangle_is_fitted(workspace, source):
    source.image("a.png")
    source.write("a.txt", "0 " + " ".join(map(str, np.divide(TILTED, [200, 100] * 4))))
    ingest_path(workspace, source.path)
    np.testing.assert_allclose(read_labels(workspace).boxes, [[67, 29, 50, 10, np.arctan2(3, 4)]])


def test_polygons_are_horizontal_until_asked_but_a_tilted_rectangle_is_not(workspace, source, configure):
    source.image("a.png")
    pentagon, diamond = [*TILTED[:2], 70, 25, *TILTED[2:]], [10, 30, 30, 20, 50, 30, 30, 40]
    outlines = [pentagon, pentagon, pentagon, pentagon, TILTED, diamond, UPRIGHT]
    source.coco("all.json", {"a.png": [{"segmentation": [outline]} for outline in outlines]})
    ingest_path(workspace, source.path)
    assert read_labels(workspace).arrived_horizontal.tolist() == [True] * 4 + [False, True, True]
    configure('polygons = "rotated"')
    ingest(workspace)
    np.testing.assert_allclose(read_labels(workspace).boxes[0], [67, 29, 50, 10, np.arctan2(3, 4)], atol=1e-3)


@pytest.mark.parametrize("given", ["", "Annotations", "Annotations/val.json"])
def test_images_are_found_from_a_label_file_or_folder(workspace, source, given):
    for split in "train", "val":
        source.image(f"JPEGImages/{split}/1.png")
    source.coco("Annotations/val.json", {"1.png": [BOX]})
    ingest_path(workspace, source.path / given)
    assert splits(workspace) == {"JPEGImages/val/1.png": "val"}


def test_one_stem_in_two_split_folders_gets_each_its_own_labels(workspace, source):
    for split, text in ("train", YOLO_BOX), ("valid", f"{YOLO_BOX}\n0 .5 .5 .1 .1"):
        source.image(f"{split}/images/1.png")
        source.write(f"{split}/labels/1.txt", text)
    source.write("data.yaml", "names: [no]\ntrain: ../nowhere")
    ingest_path(workspace, source.path)
    labels = read_labels(workspace)
    assert labels.split.tolist() == ["train", "val", "val"]
    assert set(labels.classes) == {"no"}
    assert [image.stem for image in read_images(workspace).values()] == ["1", "ships_1"]


@pytest.mark.parametrize("given", ["", "Annotations"])
def test_image_sets_give_the_splits(workspace, source, given):
    for stem in "abcd":
        source.image(f"JPEGImages/{stem}.png")
        source.voc(f"Annotations/{stem}.xml", (10, 20, 50, 40))
    lists = {
        "Main/trainval": "a\nb",
        "Main/train": "a",
        "Main/val": "b",
        "Main/ship_test": "c -1",
        "Layout/test": "a",
    }
    for name, text in lists.items():
        source.write(f"ImageSets/{name}.txt", text)
    (found,) = ingest_path(workspace, source.path / given).sources
    assert list(splits(workspace).values()) == ["train", "val", "test", "train"]
    assert "go to train (1)" in found.notes[0]


def test_a_list_of_paths_tells_one_stem_in_two_folders_apart(workspace, source):
    for split in "train", "test":
        source.labelled(f"{split}/1")
        source.write(f"{split}.txt", f"./{split}/1.png")
    ingest_path(workspace, source.path)
    assert splits(workspace) == {"test/1.png": "test", "train/1.png": "train"}


def test_labels_whose_image_is_missing_do_not_take_another_splits(workspace, source):
    for name in "train/1", "train/2", "val/2":
        source.image(f"images/{name}.png")
    source.coco("train.json", {"2.png": [BOX]})
    source.coco("val.json", {"1.png": [BOX], "2.png": [BOX]})
    ingest_path(workspace, source.path)
    assert [each.reason for each in read_set_aside(workspace)] == ["missing image", "no labels"]


def test_every_scenes_folder_may_use_the_same_file_name(workspace, source):
    for scene in range(20):
        source.image(f"{scene:02}/images/vv.png")
        source.voc(f"{scene:02}/labels/vv.xml", (scene, 20, 50, 40))
    ingest_path(workspace, source.path)
    assert read_labels(workspace).horizontal[:, 0].tolist() == list(range(20))
    assert read_images(workspace)[20].stem == "ships_vv_19"


def test_files_that_repeat_an_image_add_nothing_and_test_wins(workspace, source):
    for stem in "ab":
        source.image(f"images/{stem}.png")
    source.coco("train_test2017.json", {"a.png": [BOX], "b.png": [BOX]})
    source.coco("train2017.json", {"a.png": [BOX], "b.png": [BOX]})
    source.coco("test2017.json", {"b.png": [BOX]})
    assert ingest_path(workspace, source.path).sources[0].boxes == 2
    assert splits(workspace) == {"images/a.png": "train", "images/b.png": "test"}


def test_two_ways_of_labelling_are_not_guessed_between(workspace, source):
    source.image("a.png")
    source.coco("first.json", {"a.png": [BOX]})
    source.coco("second.json", {"a.png": [[11, 21, 30, 10]]})
    with pytest.raises(SourceError, match=r"first\.json and second\.json.*Pass the one"):
        ingest_path(workspace, source.path)


def test_of_two_formats_the_fuller_is_read_and_the_other_named(workspace, source):
    source.labelled("a")
    source.image("b.png")
    for stem in "ab":
        source.write(f"{stem}.txt", YOLO_BOX)
    (found,) = ingest_path(workspace, source.path).sources
    assert (found.format, found.images) == ("yolo", 2)
    assert "--format voc" in found.notes[0]
    assert ingest_path(workspace, source.path, format="voc").sources[0].images == 1


def test_a_spreadsheet_may_drop_a_names_zeros(workspace, source):
    source.image("000012.png")
    source.write("boxes.csv", "image,x,y,w,h\n12,10,20,40,20")
    result = ingest_path(workspace, source.path)
    assert (result.sources[0].boxes, result.strays[0].why) == (1, "has no name in the source")


def test_a_workspace_inside_its_source_does_not_read_its_own_files(tmp_path, source, rsar):
    source.labelled("a")
    rsar("ingest", source.path, "-w", source.path)
    source.labelled("releases/0.1.0/train/b")
    source.write("__MACOSX/._a.xml", "junk")
    assert "unchanged" in rsar("ingest", "-w", source.path).stdout


def test_only_yolo_takes_an_image_without_labels_for_background(workspace, source):
    for name in "train/a", "train/empty", "train/other", "test/withheld":
        source.image(f"images/{name}.png")
    source.write("labels/train/a.txt", YOLO_BOX)
    source.write("labels/train/other.json", "{}")
    ingest_path(workspace, source.path)
    assert list(splits(workspace)) == ["images/train/a.png", "images/train/empty.png"]
    assert [each.reason for each in read_set_aside(workspace)] == ["no labels"] * 2


def test_the_stable_split_is_eight_to_one_to_one_and_keeps_a_scenes_tiles_together():
    drawn = [stable_split(f"{number:06}.jpg") for number in range(5000)]
    assert [drawn.count(split) / 5000 for split in ("train", "val", "test")] == pytest.approx(
        [0.8, 0.1, 0.1], abs=0.02
    )
    for scene in range(30):
        tiles = [f"P{scene}_{x}_{x + 800}_0_800.jpg" for x in range(0, 6000, 600)]
        assert len(set(map(stable_split, tiles))) == 1


def test_a_folder_that_has_served_as_a_workspace_is_still_part_of_its_source(workspace, source, rsar):
    source.labelled("train/a")
    source.labelled("val/b")
    rsar("ingest", source.path / "train", "-w", source.path / "train")
    source.image("train/worst-cases.png")
    source.labelled("train/releases/0.1.0/train/a")
    ingest_path(workspace, source.path)
    assert splits(workspace) == {"train/a.png": "train", "val/b.png": "val"}
    assert not read_set_aside(workspace)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("{}.list", "{}"),
        ("splits/{}.csv", "filename,ships\r\n{}.png,1"),
        ("{}.txt", "./images/{0}.png ./labels/{0}.xml"),
        ("{}.txt", "images/{}.png\t10,20,50,40,0"),
    ],
)
def test_split_lists_are_read_as_other_tools_write_them(workspace, source, name, line):
    for stem, split in (("a", "val"), ("b", "test")):
        source.labelled(stem)
        source.write(name.format(split), line.format(stem))
    source.write("train_log.csv", "filename,loss\na.png,0.1\nc.png,0.2")
    ingest_path(workspace, source.path)
    assert splits(workspace) == {"a.png": "val", "b.png": "test"}


def test_lists_beside_the_labels_folder_give_the_splits(workspace, source):
    for stem, split in (("a", "val"), ("b", "test")):
        source.image(f"images/{stem}.png")
        source.voc(f"labels/{stem}.xml", (10, 20, 50, 40))
        source.write(f"{split}.txt", stem)
    ingest_path(workspace, source.path / "labels")
    assert splits(workspace) == {"images/a.png": "val", "images/b.png": "test"}


def test_splits_that_only_another_format_tells_are_kept(workspace, source):
    for stem, split in (("a", "val"), ("b", "test")):
        source.labelled(stem)
        source.coco(f"{split}.json", {f"{stem}.png": [BOX]})
    assert ingest_path(workspace, source.path).sources[0].format == "voc"
    assert splits(workspace) == {"a.png": "val", "b.png": "test"}


def test_a_split_column_puts_test_first_and_guesses_at_no_other_word(workspace, source):
    rows = [("a", "train"), ("a", "Test"), ("b", "holdout"), ("c", "valid")]
    for stem in "abc":
        source.image(f"{stem}.png")
    lines = (f"{stem}.png,{split},{10 + 50 * row},20,40,20" for row, (stem, split) in enumerate(rows))
    source.write("boxes.csv", "\n".join(["image,split,x,y,w,h", *lines]))
    ingest_path(workspace, source.path)
    assert splits(workspace) == {"a.png": "test", "c.png": "val"}
    (case,) = read_set_aside(workspace)
    assert (case.file, "'holdout'" in case.detail) == ("b.png", True)


def test_an_image_whose_cells_were_merged_is_not_taken_without_its_other_boxes(workspace, source):
    source.image("a.png")
    source.image("b.png")
    source.write("boxes.csv", "image,class,x,y,w,h\na,ship,1,2,30,9\n,ship,90,2,30,9\nb,ship,1,2,30,9")
    ingest_path(workspace, source.path)
    (case,) = read_set_aside(workspace)
    assert (case.file, case.boxes, "Row 3 has a box and no image" in case.detail) == ("a.png", 2, True)


def test_a_spreadsheet_saved_as_text_with_tabs_is_a_table(workspace, source):
    source.image("1.png")
    source.write("boxes.txt", "image\tclass\tx\ty\tw\th\tincidence_angle\r\n1\t7\t10\t20\t40\t20\t35\r\n")
    ingest_path(workspace, source.path)
    assert read_labels(workspace).horizontal.tolist() == [[10, 20, 50, 40]]


@pytest.mark.parametrize("title", ["angle_deg", "Rotation angle", "heading", "theta_rad"])
def test_an_angle_column_is_never_passed_over(workspace, source, title):
    source.image("a.png")
    source.write("boxes.csv", f"image,cx,cy,w,h,{title}\na.png,30,30,40,20,1")
    with pytest.raises(SourceError, match="unit and direction"):
        ingest_path(workspace, source.path)


@pytest.mark.parametrize(
    ("names", "first"),
    [("0 ship\n1 tank", "ship"), ("0: ship\n1: tank", "ship"), ("737 max\n1 x", "737 max")],
)
def test_a_numbered_list_of_classes_gives_their_names(workspace, source, names, first):
    source.image("images/a .png")
    source.image("images/b.png")
    source.write("labels/a .txt", YOLO_BOX)
    source.write("classes.txt", names)
    source.write("labels/environment.yml", "a: b: c")
    (found,) = ingest_path(workspace, source.path).sources
    assert found.classes == {first: 1}
    assert "background (1, such as images/b.png)" in found.notes[0]


def test_a_list_that_lost_its_zeros_is_read_and_one_that_fits_nothing_is_named(workspace, source):
    source.labelled("000001")
    source.labelled("000002")
    source.write("test.txt", "1")
    source.write("val.txt", "two")
    (found,) = ingest_path(workspace, source.path).sources
    assert splits(workspace) == {"000001.png": "test", "000002.png": "train"}
    assert "val.txt names none of the images" in found.notes[0]


def test_a_tilde_that_the_shell_left_is_the_home_folder(source, rsar, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(source.labelled("a").parent)
    rsar("ingest", ".", "--workspace=~/work")
    assert (tmp_path / "work/rsar.toml").is_file()
    assert "1 image and 1 box" in rsar("status", "--workspace=~/work").stdout
