import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rsar_builder.errors import FormatError
from rsar_builder.formats.coco.read import read_coco
from rsar_builder.formats.csv import read_csv
from rsar_builder.formats.dota.read import read_dota, read_dota_folder
from rsar_builder.formats.splits import split_of
from rsar_builder.formats.text import parse_number
from rsar_builder.formats.voc import read_voc
from rsar_builder.formats.yolo.read import read_names, read_yolo

READERS = {
    "coco": read_coco,
    "csv": read_csv,
    "voc": read_voc,
    "dota": lambda path: [read_dota(path)],
    "yolo": lambda path: [read_yolo(path, {"0": "船"})],
}
TEXTS = {
    "coco": '{"images": [{"id": 20180000001, "file_name": "a.png"}],\n'
    '"categories": [{"id": 0, "name": "船"}],\n'
    '"annotations": [{"image_id": 20180000001, "category_id": 0, "bbox": [0.25, 0.5, 0.5, 0.25]}]}',
    "csv": "image,class,xmin,ymin,xmax,ymax\na.png,船,0.25,0.5,0.75,0.75",
    "voc": "<annotation>\n<object><name>船</name><bndbox>\n<xmin>0.25</xmin><ymin>0.5</ymin><xmax>0.75</xmax>"
    "<ymax>0.75</ymax></bndbox></object></annotation>",
    "dota": "imagesource:GF-3\ngsd:null\n0.25 0.5 0.75 0.5 0.75 0.75 0.25 0.75 船",
    "yolo": "0 0.5 0.625 0.5 0.25",
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "a.txt"

    def write_and_read(kind, content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return READERS[kind](path)

    return write_and_read


def boxes(found):
    assert not any(labels.faults for labels in found)
    return [(shape.class_name, *shape.box) for labels in found for shape in labels.shapes]


@pytest.mark.parametrize("kind", READERS)
@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n") + "\r\n",
        lambda text: "\n" + text.replace("\n", "\n\n") + "\n \n",
        str.upper,
    ],
)
def test_ordinary_resavings_give_the_same_box(read, kind, save):
    assert boxes(read(kind, save(TEXTS[kind]))) == [("船", 0.25, 0.5, 0.75, 0.75)]


@pytest.mark.parametrize("kind", ["csv", "dota", "yolo"])
@pytest.mark.parametrize(
    ("separator", "point"), [(";", "."), (";", ","), ("\t", ","), (",", "."), (", ", ".")]
)
def test_other_separators_and_decimal_commas(read, kind, separator, point):
    text = TEXTS[kind].replace("," if kind == "csv" else " ", separator).replace("0.", f"0{point}")
    assert boxes(read(kind, text)) == [("船", 0.25, 0.5, 0.75, 0.75)]


@pytest.mark.parametrize("encoding", ["utf-16", "gbk", "gb2312"])
def test_xml_is_read_in_the_encoding_that_it_declares(read, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>{TEXTS["voc"]}'
    assert boxes(read("voc", text.encode(encoding)))[0][0] == "船"


@pytest.mark.parametrize("kind", ["coco", "csv", "dota", "yolo"])
def test_other_text_must_be_utf_8(read, kind):
    with pytest.raises(FormatError, match="Save it as UTF-8"):
        read(kind, TEXTS[kind].encode("utf-16"))


@given(
    kind=st.sampled_from(list(READERS)),
    start=st.integers(0, 200),
    gap=st.integers(0, 9),
    junk=st.text('09.,;-e"<>[]{}: \nnul', max_size=5),
)
def test_damage_is_a_fault_or_a_format_error_and_never_a_crash(read, kind, start, gap, junk):
    start %= len(TEXTS[kind])
    try:
        found = read(kind, TEXTS[kind][:start] + junk + TEXTS[kind][start + gap :])
    except FormatError:
        return
    assert all(math.isfinite(value) for labels in found for shape in labels.shapes for value in shape.box)


@given(st.lists(st.tuples(st.lists(st.floats(-1e4, 1e5), min_size=8, max_size=8), st.booleans()), max_size=4))
def test_dota_corners_come_back_exactly(read, rows):
    (labels,) = read(
        "dota", "".join(f"{' '.join(map(repr, row))} Boeing 737 {hard:d}\n" for row, hard in rows)
    )
    assert labels.corners.reshape(-1, 8).tolist() == [row for row, _ in rows]
    assert labels.difficult.tolist() == [hard for _, hard in rows]
    assert set(labels.classes) <= {"Boeing 737"}


@pytest.mark.parametrize("ending", ["ship 0.93", "9 ship 0", "ship 0,checked"])
def test_a_dota_line_with_more_columns_is_not_taken_for_a_class(read, ending):
    assert "is not a class" in read("dota", f"1 2 3 4 5 6 7 8 {ending}")[0].faults[0]


def test_a_dota_folder_is_its_annfiles_or_else_its_own_files(tmp_path):
    (tmp_path / "own.txt").write_text("")
    assert [labels.image for labels in read_dota_folder(tmp_path)] == ["own"]
    (tmp_path / "val/annfiles").mkdir(parents=True)
    (tmp_path / "val/annfiles/a.txt").write_text("")
    assert [labels.image for labels in read_dota_folder(tmp_path)] == ["a"]


def test_rolabelimg_turns_clockwise_on_screen(read):
    box = f"<cx>0</cx><cy>0</cy><w>10</w><h>5</h><angle>{math.atan2(3, 4)}</angle>"
    (labels,) = read("voc", f"<annotation><object><robndbox>{box}</robndbox></object></annotation>")
    np.testing.assert_allclose(labels.corners, [[[-2.5, -5], [5.5, 1], [2.5, 5], [-5.5, -1]]])


def test_voc_objects_may_be_lists_of_points(read):
    points = "".join(f"<point>{each}</point>" for each in ["1, 2", "5, 2", "5, 4", "1, 4", "1, 2"])
    found = f"<possibleresult><name>ship</name></possibleresult><points>{points}</points>"
    (labels,) = read("voc", f"<annotation><objects><object>{found}</object></objects></annotation>")
    assert labels.shapes[0][:3] == ("ship", (1, 2, 5, 4), [1, 2, 5, 2, 5, 4, 1, 4])


def test_published_label_files(real_data):
    folder = real_data / "samples" / "labels-only"
    (mixed,) = read_voc(folder / "rolabelimg.xml")
    assert [len(shape.outline) for shape in mixed.shapes] == [0, 0, 8, 8]
    assert read_voc(folder / "dior-rotated.xml")[0].shapes[0].outline == (49, 233, 65, 233, 65, 240, 49, 240)
    expected = json.loads((folder / "hrsid-coco.json").read_text())
    assert len(boxes(read_coco(folder / "hrsid-coco.json"))) == len(expected["annotations"])


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("voc", '<!DOCTYPE a [<!ENTITY x SYSTEM "a.txt">]><annotation>&x;</annotation>', "entit"),
        (
            "voc",
            '<!DOCTYPE a [<!ENTITY x0 "ha">'
            + "".join(f'<!ENTITY x{n + 1} "{f"&x{n};" * 10}">' for n in range(10))
            + "]><annotation>&x10;</annotation>",
            "entit",
        ),
        ("voc", "<a>" * 10_000, "depth"),
        ("coco", "[" * 1_000_000, "nested too deeply"),
        ("coco", '{"images": [{"id": 1}], "annotations": []}', "file_name"),
        ("yolo", "x\n" * 2000, "malformed"),
        ("csv", "a.png,1,2,3,4,ship", "no header"),
        ("csv", "image,cx,cy,w,h,angle", "unit and direction"),
    ],
    ids=range(8),
)
def test_refusals_name_their_cause(read, kind, text, cause):
    with pytest.raises(FormatError, match=cause):
        read(kind, text)


@pytest.mark.parametrize("kind", READERS)
def test_an_absurd_file_is_refused_unread(tmp_path, kind):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**28 + 1)
    with pytest.raises(FormatError, match="past the limit"):
        READERS[kind](tmp_path / "huge")


def test_coco_accounts_for_every_annotation(read):
    good = {
        "image_id": "1",
        "category_id": 1.0,
        "bbox": [1, 2, 3, 4],
        "iscrowd": 1,
        "segmentation": {"counts": "a"},
    }
    document = {
        "images": [
            {"id": 1, "file_name": "a.png"},
            {"id": 2, "file_name": "b.png"},
            {"id": 2, "file_name": "c.png"},
        ],
        "categories": [{"id": 1, "name": "ship"}],
        "annotations": [
            good,
            good | {"category_id": 2},
            good | {"bbox": [1, 2, 3, 4, 5]},
            good | {"image_id": 9},
        ],
    }
    a, b, c, unlisted = read("coco", json.dumps(document))
    assert (len(a.faults), a.shapes[0].box, a.shapes[0].difficult) == (2, (1, 2, 4, 6), True)
    assert b.error == c.error is not None
    assert (unlisted.image, unlisted.box_count) == ("image id 9", 1)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("filename,width,height,class,xmin,ymin,xmax,ymax", "a.png,200,100,ship,10,20,50,40"),
        ("Image,Label,X (px),Y (px),Width,Height", "a.png,ship,10,20,40,20"),
        ("Survey 3,,\n,,\nimage_id,name,x_center,y_center,w,h", "a,ship,30,30,40,20"),
        (
            "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width",
            "ship,10,20,40,20,a.png,200",
        ),
        ("file,type,x1,y1,x2,y2,x3,y3,x4,y4", "a.png,ship,10,20,50,20,50,40,10,40"),
    ],
)
def test_csv_columns_are_found_by_their_headers(read, header, row):
    assert boxes(read("csv", f"{header}\n{row}")) == [("ship", 10, 20, 50, 40)]


def test_csv_thousands_follow_the_tables_own_decimal_mark(read):
    text = "image;class;xmin;ymin;xmax;ymax\na;ship;1.010;{};1.050;40"
    assert boxes(read("csv", text.format("2,5"))) == [("ship", 1010, 2.5, 1050, 40)]
    assert boxes(read("csv", text.format("2.5"))) == [("ship", 1.01, 2.5, 1.05, 40)]
    assert "decimals or thousands" in read("csv", text.format("2"))[0].faults[0]


@pytest.mark.parametrize("text", ["1,035.5", "1.035,5", "1\u00a0035,5", "１０３５．５", " 1035,5"])
def test_numbers_as_people_type_them(text):
    assert parse_number(text) == 1035.5


@pytest.mark.parametrize(
    ("name", "text"), [("data.yaml", "names: {0: no, 1: 737}"), ("classes.txt", "no\r\n737\r\n")]
)
def test_yolo_names_stay_text(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_names(tmp_path / name) == {"0": "no", "1": "737"}


@pytest.mark.parametrize(
    ("names", "split"),
    [
        (["instances_val2017"], "val"),
        (["trainval", "Test"], "test"),
        (["train_test2017"], None),
        (["latest"], None),
    ],
)
def test_names_tell_splits(names, split):
    assert split_of(names) == split
