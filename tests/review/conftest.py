import json
from dataclasses import dataclass, field
from itertools import count

import cv2
import httpx
import numpy as np
import pytest
import tomlkit

from rsar_builder import review
from rsar_builder.geometry.boxes import corners, envelope
from rsar_builder.ingest import ingest, ingest_path
from rsar_builder.review.answers import Annotation, record
from rsar_builder.review.backlog import Backlog, Selection
from rsar_builder.review.queue import plan_queue
from rsar_builder.review.regions import offer
from rsar_builder.workspace import Workspace, proposals, review_tasks
from rsar_builder.workspace.inventory import read_labels

GRID = 60  # pixels between the objects of `fleet`


def write_images(folder, images):
    """A COCO file for {name: (pixels, [(class, rotated box), …])}, with each box painted bright."""
    folder.mkdir(parents=True, exist_ok=True)
    classes = sorted({name for _, objects in images.values() for name, _ in objects})
    listed, boxes = [], []
    for key, (name, (pixels, objects)) in enumerate(images.items()):
        for class_name, box in objects:
            outline = np.rint((corners(box) - 0.5) * 16).astype(np.int32)
            cv2.fillPoly(pixels, outline, int(np.iinfo(pixels.dtype).max * 0.9), shift=4)
            x0, y0, x1, y1 = envelope(box)[0].tolist()
            bbox, category = [x0, y0, x1 - x0, y1 - y0], classes.index(class_name)
            boxes.append({"id": len(boxes), "image_id": key, "category_id": category, "bbox": bbox})
        (folder / name).write_bytes(cv2.imencode(name[-4:], pixels)[1].tobytes())
        listed.append({"id": key, "file_name": name, "width": pixels.shape[1], "height": pixels.shape[0]})
    categories = [{"id": key, "name": name} for key, name in enumerate(classes)]
    (folder / "labels.json").write_text(
        json.dumps({"images": listed, "annotations": boxes, "categories": categories})
    )
    return folder / "labels.json"


@pytest.fixture(scope="session")
def propose():
    """Gives the objects with these ids, by default all, a model's boxes and expected IoUs."""

    def write(workspace, boxes, expected, ids=None):
        ids = read_labels(workspace).id if ids is None else np.array(ids)
        model = proposals.add_model(workspace, "chip", "none", "0" * 64, "", {})
        boxes, expected = np.reshape(boxes, (-1, 5)), np.broadcast_to(expected, len(ids))
        proposals.add_proposals(workspace, model.id, ids, 0 * ids, boxes, expected)

    return write


@pytest.fixture(scope="session")
def add_images(propose):
    """Ingests images, as `write_images` takes them, and proposes each object's own box."""

    def add(workspace, images, expected, name="sea", split="train"):
        ingest_path(workspace, write_images(workspace.root.parent / name, images), name=name, split=split)
        labels = read_labels(workspace)
        own = labels[labels.source == name]
        boxes = np.array([box for _, objects in images.values() for _, box in objects], float)
        places = np.abs(own.horizontal[:, None] - envelope(boxes)).sum(2)
        order = np.empty(len(boxes), int)
        for row, distances in enumerate(places):
            order[row] = distances.argmin()
            places[:, order[row]] = np.inf
        propose(workspace, boxes[order], np.broadcast_to(expected, len(boxes))[order], own.id)
        return own.id[np.argsort(order)].tolist()

    return add


@pytest.fixture
def fleet(workspace, add_images):
    """Adds a source with an object for each expected IoU, in rows of ten, and returns their ids."""
    seeds = count()

    def add(expected, classes=("ship",), **source):
        objects = [
            (classes[n % len(classes)], (GRID * (n % 10 + 1), GRID * (n // 10 + 1), 30, 8, 0.5))
            for n in range(len(expected))
        ]
        shape = GRID * (len(expected) // 10 + 2), GRID * 11
        pixels = np.random.default_rng(next(seeds)).integers(0, 60, shape, np.uint8)
        return add_images(
            workspace, {f"{source.get('name', 'sea')}.png": (pixels, objects)}, expected, **source
        )

    return add


@pytest.fixture
def rename(workspace):
    """Sets a source's `class_map` and ingests it."""

    def write(source="sea", apply=True, **class_map):
        config = tomlkit.parse(workspace.config_path.read_text())
        config["sources"][source]["class_map"] = class_map
        workspace.config_path.write_text(tomlkit.dumps(config))
        workspace.reload_config()
        if apply:
            ingest(workspace)

    return write


@dataclass
class Desk:
    """Stands where the server would: it holds tasks and their annotations."""

    workspace: Workspace
    annotations: dict = field(default_factory=dict)
    clock: count = field(default_factory=count)

    def backlog(self, **selection):
        return Backlog(self.workspace, Selection(**selection))

    def hold(self, scored):
        projects = review_tasks.read_projects(self.workspace)
        project = projects[0] if projects else review_tasks.store_project(self.workspace, "queue", 1, "")
        review_tasks.store_tasks(self.workspace, project, scored)
        review_tasks.store_arrivals(self.workspace, [(next(self.clock), task.key) for task, _ in scored])
        return [task for task, _ in sorted(scored, key=lambda each: each[1])]

    def push(self, budget=10_000, **selection):
        return self.hold(plan_queue(self.backlog(**selection), budget)[0])

    def submit(self, task, result=..., user=1, copied=True):
        """Replaces the user's annotation: by default with the task as offered, and with None by nothing."""
        held = self.annotations.setdefault(task.key, {})
        held[user] = Annotation(
            user, f"user {user}", f"{next(self.clock):06}", offer(task) if result is ... else result, copied
        )
        if result is None:
            del held[user]
        classes = {name: name for name in read_labels(self.workspace, with_excluded=True).classes}
        counts = record(self.workspace, task, list(held.values()), classes)
        review_tasks.store_reading(self.workspace, task, "answered" if held else "waiting", None, 10)
        return +counts

    def label(self, key):
        labels = read_labels(self.workspace, with_excluded=True)
        row = labels[labels.id == key]
        return type("Label", (), {name: values[0] for name, values in vars(row).items()})

    @staticmethod
    def region(task, box, cell=0, name="new", label=None, ambiguous=False):
        """The result entries for a box in the image's pixels, worked out from Label Studio's definition."""
        (width, height), at = task.size, task.cells[cell]
        cx, cy, w, h, angle = box
        x = cx - w / 2 * np.cos(angle) + h / 2 * np.sin(angle)
        y = cy - w / 2 * np.sin(angle) - h / 2 * np.cos(angle)
        zoom = at.window.zoom
        value = {
            "x": ((x - at.window.x) * zoom + at.left) / width * 100,
            "y": ((y - at.window.y) * zoom + at.top) / height * 100,
            "width": w * zoom / width * 100,
            "height": h * zoom / height * 100,
            "rotation": np.degrees(angle),
        }
        parts = {"box": {}}
        parts |= {"class": {"labels": [label]}} if label else {}
        parts |= {"heading": {"choices": ["Ambiguous heading"]}} if ambiguous else {}
        return [{"id": name, "from_name": tag, "value": value | more} for tag, more in parts.items()]


@pytest.fixture
def desk(workspace):
    return Desk(workspace)


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    """The workspace whose real Label Studio all tests share."""
    with Workspace.create(tmp_path_factory.mktemp("host") / "workspace") as workspace:
        yield workspace
        review.stop(workspace)


@pytest.fixture
def server(host, monkeypatch):
    """To every workspace but `host`, it is a team's server."""
    running = review.start(host)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", running.credentials().token)
    return running


class Api:
    """What annotators do, through the server's own API."""

    def __init__(self, url, token):
        self.client = httpx.Client(
            base_url=url, headers={"Authorization": f"Token {token}"}, timeout=120, trust_env=False
        )

    def __call__(self, method, path, body=None, **query):
        response = self.client.request(method, f"/api/{path}", json=body, params=query).raise_for_status()
        return response.json() if response.content else None

    def tasks(self, pushed):
        project = pushed.url.split("/")[-2]
        return self("GET", "tasks/", project=project, fields="all", page_size=1000)["tasks"]

    def submit(self, task, result=None, **more):
        result = task["predictions"][0]["result"] if result is None else result
        return self("POST", f"tasks/{task['id']}/annotations/", {"result": result, "lead_time": 4, **more})


@pytest.fixture(scope="session")
def connect_api():
    return Api


@pytest.fixture
def api(server):
    made = Api(server.url, server.credentials().token)
    yield made
    made.client.close()
