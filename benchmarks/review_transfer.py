"""Pushing and pulling many objects, beside the server's own rates for the same tasks.

python -m benchmarks.review_transfer [--objects 20000]
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import httpx

from benchmarks.measure import measure, measure_rsar, print_markdown

LIKELY_MISTAKES = 0.1
BATCH = 100


def make_workspace(root: Path, objects: int) -> None:
    """Simulated scenes with their envelopes as proposals, since their quality does not matter here."""
    import numpy as np

    from rsar_builder.geometry.boxes import from_horizontal
    from rsar_builder.ingest import ingest_path
    from rsar_builder.simulation import write_source
    from rsar_builder.workspace import Workspace, proposals
    from rsar_builder.workspace.inventory import read_labels

    source = write_source(root / "source", root / "truth", objects // 4, suffix=".jpg")
    with Workspace.create(root / "workspace") as workspace:
        ingest_path(workspace, source.labels, source.images)
        labels = read_labels(workspace)
        expected = np.where(np.random.default_rng(0).random(len(labels)) < LIKELY_MISTAKES, 0.5, 0.9)
        expected[objects:] = 0.99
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


def run(root: Path, objects: int) -> None:
    workspace = ("-w", root / "workspace", "--json")
    server = json.loads(measure_rsar("review", "start", *workspace).stdout)
    token = json.loads(Path(server["credentials_file"]).read_text())["token"]
    rows = []
    with httpx.Client(
        base_url=server["url"], headers={"Authorization": f"Token {token}"}, timeout=600, trust_env=False
    ) as client:
        for size in (objects // 10, objects):
            push = measure_rsar("review", "push", "--budget", size, *workspace)
            again = measure_rsar("review", "push", "--budget", size, *workspace)
            pushed = json.loads(push.stdout)
            project, tasks = pushed["url"].split("/")[-2], sum(pushed["tasks"].values())
            importing = replay(client, project)
            accept_all(client, project)
            listing = list_answers(client, project)
            pull = measure_rsar("review", "pull", *workspace)
            assert json.loads(pull.stdout)["accepted"] == pushed["objects"] == size
            for name, cost, alone in [
                ("push", push, importing),
                ("push again", again, None),
                ("pull", pull, listing),
            ]:
                times = f"{cost.seconds:.1f}", f"{alone:.1f}" if alone else "", f"{cost.peak_megabytes:.0f}"
                rows.append([name, f"{size:,}", f"{tasks:,}", *times])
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
            return run(Path(root), arguments.objects)
        finally:
            measure_rsar("review", "stop", "-w", Path(root) / "workspace")


if __name__ == "__main__":
    main()
