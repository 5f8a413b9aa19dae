"""Pushing and pulling many objects, beside the server's own rates for the same tasks.

python -m benchmarks.review_transfer [--objects 20000]
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import httpx

from benchmarks.measure import measure, measure_rsar, print_markdown

LIKELY_MISTAKES = 0.1
BATCH = 100


def make_workspace(root: Path, objects: int) -> None:
    """Generated 512 px JPEGs with their envelopes as proposals, since their quality does not matter here."""
    import numpy as np

    from benchmarks.scale_set import generate
    from rsar_builder.geometry.boxes import from_horizontal
    from rsar_builder.ingest import ingest_path
    from rsar_builder.workspace import Workspace, proposals
    from rsar_builder.workspace.inventory import read_labels

    generate(root, round(0.49 * objects), 0)  # a little over two objects an image
    with Workspace.create(root / "workspace") as workspace:
        ingest_path(workspace, root / "set")
        labels = read_labels(workspace)
        expected = np.full(len(labels), 0.9)
        expected[:: round(1 / LIKELY_MISTAKES)] = 0.5
        model = proposals.add_model(workspace, "chip", "none", "", "", {})
        proposals.add_proposals(
            workspace, model.id, labels.id, 0 * labels.id, from_horizontal(labels.horizontal), expected
        )


def pages(client: httpx.Client, project: str, fields: str):
    page, more = 1, True
    while more:
        query = {"project": project, "page": page, "page_size": BATCH, "include": fields, "fields": "all"}
        found = client.get("/api/tasks/", params=query | {"review": True, "resolve_uri": False}).json()
        yield found["tasks"]
        page, more = page + 1, page * BATCH < found["total"]


def replay(client: httpx.Client, project: str) -> float:
    """Seconds that the server takes to import the project's tasks again, ready made."""
    config = client.get(f"/api/projects/{project}/").json()["label_config"]
    copy, seconds = (
        client.post("/api/projects/", json={"title": "copy", "label_config": config}).json()["id"],
        0.0,
    )
    for tasks in pages(client, project, "data,predictions"):
        for task in tasks:
            task["predictions"] = [
                {key: task["predictions"][0][key] for key in ("result", "score", "model_version")}
            ]
        body, start = json.dumps(tasks), time.perf_counter()
        client.post(
            f"/api/projects/{copy}/import", content=body, headers={"Content-Type": "application/json"}
        ).raise_for_status()
        seconds += time.perf_counter() - start
    return seconds


def accept_all(client: httpx.Client, project: str) -> None:
    action = {"id": "predictions_to_annotations", "project": project}
    client.post("/api/dm/actions/", params=action, json={"model_version": "rsar"}).raise_for_status()


def list_answers(client: httpx.Client, project: str) -> float:
    start = time.perf_counter()
    for _ in pages(client, project, "id,annotations,result"):
        pass
    return time.perf_counter() - start


def connect(server: dict) -> httpx.Client:
    token = json.loads(Path(server["credentials_file"]).read_text())["token"]
    headers = {"Authorization": f"Token {token}"}
    return httpx.Client(base_url=server["url"], headers=headers, timeout=600, trust_env=False)


def time_the_server(server: dict, project: str) -> tuple[float, float, float]:
    """Seconds to serve the next task, to import all and, once all are accepted, to list the answers."""
    with connect(server) as client:
        serving = client.get(f"/api/projects/{project}/next/").raise_for_status().elapsed.total_seconds()
        importing = replay(client, project)
        accept_all(client, project)
        return serving, importing, list_answers(client, project)


def transfer(server: dict, workspace: Path, *selection: object) -> list[list[str]]:
    """Pushes, accepts and pulls. Leaves the workspace as it was."""
    database = workspace / "workspace.sqlite"
    untouched = shutil.copy(database, workspace.parent)
    push, again = (measure_rsar("review", "push", "-w", workspace, "--json", *selection) for _ in range(2))
    pushed = json.loads(push.stdout)
    project = pushed["url"].split("/")[-2]
    # In a process of its own, or the pictures that it holds would count as the pull's memory.
    with ProcessPoolExecutor(1) as pool:
        serving, importing, listing = pool.submit(time_the_server, server, project).result()
    pull = measure_rsar("review", "pull", "-w", workspace, "--json")
    assert json.loads(pull.stdout)["accepted"] == pushed["objects"]
    # Without this description, the next push makes a project of its own.
    with connect(server) as client:
        client.patch(f"/api/projects/{project}/", json={"description": ""}).raise_for_status()
    shutil.copy(untouched, database)
    sizes = f"{pushed['objects']:,}", f"{sum(pushed['tasks'].values()):,}"
    costs = [("push", push, importing), ("push again", again, ""), ("pull", pull, listing)]
    rows = [
        [name, *sizes, f"{cost.seconds:.1f}", alone and f"{alone:.1f}", f"{cost.peak_megabytes:.0f}"]
        for name, cost, alone in costs
    ]
    return [*rows, ["an annotator's next task", *sizes, "", f"{serving:.2f}", ""]]


def run(workspace: Path, objects: int) -> None:
    server = json.loads(measure_rsar("review", "start", "-w", workspace, "--json").stdout)
    rows = transfer(server, workspace, "--budget", objects, "--split", "test")
    rows += transfer(server, workspace, "--budget", objects)
    print_markdown(["command", "objects", "tasks", "seconds", "the server alone", "peak MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=20_000)
    parser.add_argument("--make", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.make:
        return make_workspace(arguments.make, arguments.objects)
    with tempfile.TemporaryDirectory() as root:
        # In a process of its own, or its memory would count as that of every command after it.
        measure(sys.executable, "-m", __spec__.name, "--make", root, "--objects", arguments.objects)
        try:
            return run(Path(root) / "workspace", arguments.objects)
        finally:
            measure_rsar("review", "stop", "-w", Path(root) / "workspace")


if __name__ == "__main__":
    main()
