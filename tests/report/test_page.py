import json
import shutil

import cv2
import numpy as np
import pytest
import tomlkit
from playwright.sync_api import sync_playwright

from rsar_builder.clean import clean
from rsar_builder.ingest import ingest
from rsar_builder.release import release
from rsar_builder.report import facts, report
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.audit import store_draw
from rsar_builder.workspace.inventory import read_labels
from rsar_builder.workspace.review_progress import Progress
from tests.simulated import ingest_scenes, label_near_truth

ODD_TEXT = '<b id="odd">A & B</b> "#1" 50% {{ 7 * 7 }} 船</title></svg>'


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium)
        yield launched
        launched.close()


@pytest.fixture
def show(browser):
    """Opens a report, which must fetch nothing and raise no complaint."""
    page = browser.new_page(viewport={"width": 1100, "height": 900})
    trouble = []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))

    def opened(path):
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert not trouble


def rows_of(page, selector):
    rows = page.locator(f"{selector} tbody tr").all_inner_texts()
    return {
        cells[0].strip(): [cell.strip() for cell in cells[1:]] for row in rows if (cells := row.split("\t"))
    }


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Ten scenes of ships, a copy of one and a damaged image. Twelve boxes are audited."""
    with Workspace.create(tmp_path_factory.mktemp("built") / "workspace") as workspace:
        source = ingest_scenes(workspace, images=10, shares={"ship": 1}, lengths=(24, 70), inshore=0)
        coco = json.loads(source.labels.read_text())
        first = [each for each in coco["annotations"] if each["image_id"] == 1]
        for key, name in ((11, "zcopy.png"), (12, "damaged.png")):
            coco["images"].append(coco["images"][0] | {"id": key, "file_name": name})
            coco["annotations"] += [each | {"id": 1000 * key + each["id"], "image_id": key} for each in first]
        source.labels.write_text(json.dumps(coco))
        shutil.copy(source.images / "scene0_00000.png", source.images / "zcopy.png")
        shutil.copy(source.truth / "scene0_00000.txt", source.truth / "zcopy.txt")
        (source.images / "damaged.png").write_bytes(b"not a picture")
        settings = tomlkit.parse(workspace.config_path.read_text())
        settings["dataset"] = dict.fromkeys(("name", "description", "licence", "citation"), ODD_TEXT)
        settings["sources"]["scenes"].update(
            licence=ODD_TEXT, citation=ODD_TEXT, class_map={"ship": ODD_TEXT}
        )
        workspace.config_path.write_text(tomlkit.dumps(settings), "utf-8")
        workspace.reload_config()
        ingest(workspace)
        clean(workspace)
        label_near_truth(workspace)
        audited = read_labels(workspace)[:12]
        store_draw(workspace, audited.id.tolist())
        with workspace.transaction() as database:
            for key, box in zip(
                audited.id.tolist(), (audited.boxes * (1, 1, 1, 0.8, 1)).tolist(), strict=True
            ):
                database.execute(
                    "INSERT INTO decisions"
                    " (object_id, revision, verdict, cx, cy, w, h, theta, audit, annotator, decided_at)"
                    " VALUES (?, 1, 'adjusted', ?, ?, ?, ?, ?, 1, 'simulated', '2027-01-01')",
                    (key, *box),
                )
                database.execute("UPDATE objects SET decision_id = last_insert_rowid() WHERE id = ?", (key,))
        clean(workspace)
        return workspace.root, release(workspace).path, source.boxes, len(first)


@pytest.fixture(scope="module", params=["workspace", "release"])
def written(request, built):
    return report(built[request.param == "release"]).path


def test_the_funnel_adds_up_from_the_source(written, built, show):
    *_, boxes, on_first = built
    found, *losses, kept = (
        cells[:2] for cells in rows_of(show(written), "#funnel figure:first-of-type").values()
    )
    assert found == ["12", str(boxes + 2 * on_first)]
    assert losses == [["−1", f"−{on_first}"]] * 2
    assert kept == ["10", str(boxes)]


def test_review_and_the_audit_are_shown(written, built, show):
    page = show(written)
    assert rows_of(page, "#audit")["mean IoU"][0] == "0.800"
    assert rows_of(page, "#sources")["scenes"][-2:] == ["12", str(built[2] - 12)]
    assert list(rows_of(page, "#cleaning").values()) == [["1"]]


@pytest.mark.parametrize(("seconds", "words"), [(24.0, "24 seconds"), (600.0, "10 minutes")])
def test_review_progress_is_told(built, show, tmp_path, monkeypatch, seconds, words):
    monkeypatch.setattr(facts, "read_progress", lambda _: Progress(3, 0, 0, 6, 22, 1, seconds))
    page = show(report(built[0], tmp_path / "report.html").path)
    assert f"6 tasks on 22 objects in {words}. Tasks waiting: 3." in page.locator("#progress").inner_text()


def test_users_text_stays_text_and_no_path_is_given_away(written, built, show):
    page = show(written)
    assert page.locator("#odd").count() == 0
    assert page.title().startswith(ODD_TEXT)
    for selector in ("h1", "#samples h3", "#classes b", "#sources td", "#credits .citation"):
        assert page.locator(selector).first.inner_text().strip() == ODD_TEXT
    assert str(built[0].parent) not in written.read_text("utf-8")


def test_the_browser_draws_each_rotated_box_on_its_ship(written, show):
    page = show(written)
    shot = page.locator("#samples .chips").screenshot()
    grey = cv2.imdecode(np.frombuffer(shot, np.uint8), cv2.IMREAD_COLOR).min(2)
    outlines = page.locator("#samples .after:not(.key)").evaluate_all(
        """shapes => shapes.map(shape => {
            const frame = shape.closest(".chips").getBoundingClientRect();
            return [...shape.points].map(point => point.matrixTransform(shape.getScreenCTM()))
                .map(point => [point.x - frame.x, point.y - frame.y]);
        })"""
    )
    inside = cv2.fillPoly(np.zeros_like(grey), np.rint(outlines).astype(np.int32), 1) > 0
    around = (cv2.dilate(inside.astype(np.uint8), np.ones((15, 15))) > 0) & ~inside
    assert len(outlines) == 24
    assert grey[inside].mean() > 2 * grey[around].mean()


def test_the_least_certain_come_first_and_the_page_fits_a_phone(written, show):
    page = show(written)
    expected = [float(text) for text in page.locator("#certainty .caption b").all_inner_texts()]
    assert len(expected) > 10
    assert expected == sorted(expected)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_page_stays_small_for_250_000_boxes_in_500_classes(workspace, show):
    ingest_scenes(workspace, images=4)
    with workspace.transaction() as database:
        database.execute(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 250000)"
            " INSERT INTO objects"
            " (image_id, class, x0, y0, x1, y1, cx, cy, w, h, theta, origin, expected_iou)"
            " SELECT 1 + i % 4, 'class ' || (i % 500), 60, 60, 190, 190, 125, 125, 40 + i % 90,"
            " 5 + i % 31, i % 157 / 100.0, 'pseudo_label', i % 1000 / 1000.0 FROM n"
        )
    result = report(workspace.root)
    assert result.boxes > 250_000
    assert result.path.stat().st_size < 2_000_000
    assert "other classes" in show(result.path).locator("#classes tbody tr").last.inner_text()


def test_a_workspace_that_is_only_ingested_and_whose_images_have_gone_still_reports(workspace, rsar, show):
    source = ingest_scenes(workspace, images=3, cleaned=False)
    (source.images / "scene0_00000.png").unlink()
    assert "Pictures left out" in rsar("report", "-w", workspace.root).stdout
    text = show(workspace.root / "report.html").inner_text("body")
    assert "no rotated boxes yet" in text
    assert "has not been cleaned" in text


def test_a_release_gives_the_same_page_every_time_and_is_left_whole(built, rsar, tmp_path):
    root, released, *_ = built
    by_version = json.loads(rsar("report", "0.1.0", "-w", root, "--json").stdout)["path"]
    rsar("report", released, "-o", tmp_path / "again.html")
    assert (tmp_path / "again.html").read_bytes() == (root / by_version).read_bytes()
    assert "--output" in rsar("report", released, "-o", released / "report.html", status=1).stderr
    rsar("verify", released)


def test_nothing_to_report_on_says_what_to_pass(workspace, rsar, tmp_path):
    assert "rsar ingest" in rsar("report", "-w", workspace.root, status=1).stderr
    assert "neither a workspace nor a release" in rsar("report", tmp_path, status=1).stderr
