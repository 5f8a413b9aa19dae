"""Push and pull against a real Label Studio."""

import gc
import json
import os
import signal
import subprocess
import sys
import threading
import time
from datetime import timedelta

import httpx
import pytest

from rsar_builder import review
from rsar_builder.errors import ReviewError
from rsar_builder.review import pulling, pushing
from rsar_builder.review.studio import Studio
from rsar_builder.workspace.inventory import read_labels

pytestmark = pytest.mark.xdist_group("label-studio")


class Killed(BaseException):
    pass


def origins(workspace):
    return read_labels(workspace, with_excluded=True).origin.tolist()


def next_task(api, pushed):
    return api("GET", f"projects/{pushed.url.split('/')[-2]}/next/")


def test_only_a_submitted_annotation_decides(workspace, fleet, server, api):
    fleet([0.1, 0.2, 0.3, 0.4, 0.5])
    pushed = review.push(workspace, server.url)
    accepted, emptied, skipped, drafted, removed = api.tasks(pushed)
    submitted = api.submit(accepted)
    api.submit(emptied, [])
    api.submit(skipped, was_cancelled=True)
    api("POST", f"tasks/{drafted['id']}/drafts", {"result": drafted["predictions"][0]["result"]})
    api("DELETE", f"tasks/{removed['id']}/")

    pulled = review.pull(workspace, server.url)
    assert pulled == pulling.Pulled([], tasks=2, accepted=1, deleted=1, skipped_tasks=1, deleted_tasks=1)
    assert origins(workspace) == ["accepted", "deleted", *["pseudo_label"] * 3]
    who_and_when = workspace.database.execute("SELECT annotator, decided_at FROM decisions").fetchone()
    assert who_and_when == (f"user {submitted['completed_by']}", submitted["updated_at"])
    assert review.pull(workspace, server.url) == pulling.Pulled([])
    assert review.push(workspace, server.url).tasks == {"single": 1}
    assert review.push(workspace, server.url).tasks == {}


def test_an_annotation_that_opened_empty_deletes_nothing(workspace, fleet, server, api, rsar):
    fleet([0.1, 0.9, 0.9])
    single, sheet = api.tasks(review.push(workspace, server.url))
    api.submit(single)
    api.submit(single, [])
    api.submit(sheet, [])
    output = rsar("review", "pull", "-w", workspace.root, "--url", server.url).output
    assert f"Task {sheet['id']} has an annotation in which nothing was drawn" in output
    assert origins(workspace) == ["accepted", "pseudo_label", "pseudo_label"]
    (again,) = api.tasks(review.push(workspace, server.url))[2:]
    api.submit(again, [], parent_prediction=again["predictions"][0]["id"])
    assert review.pull(workspace, server.url).deleted == 2


def test_a_class_chosen_in_a_waiting_task_follows_a_class_map_changed_meanwhile(
    workspace, fleet, rename, server, api
):
    fleet([0.1, 0.2], classes=("ship", "car"))
    rename(car="vehicle")
    task = api.tasks(review.push(workspace, server.url))[0]
    rename(car="truck")
    result = task["predictions"][0]["result"]
    result[1]["value"]["labels"] = ["vehicle"]
    api.submit(task, result)
    review.pull(workspace, server.url)
    assert read_labels(workspace).classes.tolist() == ["truck", "truck"]


def test_a_decision_outlives_its_task_but_not_its_annotation(workspace, fleet, server, api):
    fleet([0.1, 0.2])
    first, second = api.tasks(review.push(workspace, server.url))
    api.submit(first)
    annotation = api.submit(second)
    review.pull(workspace, server.url)
    api("DELETE", f"tasks/{first['id']}/")
    api("DELETE", f"annotations/{annotation['id']}/")
    assert review.pull(workspace, server.url) == pulling.Pulled([], withdrawn=1)
    assert origins(workspace) == ["accepted", "pseudo_label"]


def test_a_pull_reads_only_what_changed_and_pages_through_it(workspace, fleet, server, api, monkeypatch):
    monkeypatch.setattr("rsar_builder.review.studio._SLOWEST_COMMIT", timedelta(0))
    monkeypatch.setattr("rsar_builder.review.studio._PAGE", 2)
    fleet([0.1] * 5)
    tasks = api.tasks(review.push(workspace, server.url))
    for task in tasks[:4]:
        api.submit(task)
    assert review.pull(workspace, server.url).accepted == 4
    api.submit(tasks[4])
    read, real = [], pulling._read
    monkeypatch.setattr(pulling, "_read", lambda *given: read.append(given[3].id) or real(*given))
    assert review.pull(workspace, server.url).accepted == 1
    assert read == [tasks[3]["id"], tasks[4]["id"]]


def test_no_request_or_answer_waits_for_the_garbage_collector(workspace, fleet, server):
    def held():
        return sum(type(each) is httpx.Response for each in gc.get_objects())

    fleet([0.1])
    gc.collect()
    gc.disable()
    try:
        before = held()
        review.push(workspace, server.url)
        review.pull(workspace, server.url)
        assert held() == before
    finally:
        gc.enable()


def test_new_proposals_reorder_the_untouched_tasks_only(workspace, fleet, propose, server, api):
    fleet([0.1, 0.2, 0.3])
    pushed = review.push(workspace, server.url)
    first, drafted, last = api.tasks(pushed)
    api("POST", f"tasks/{drafted['id']}/drafts", {"result": []})
    propose(workspace, read_labels(workspace).boxes * [1, 1, 0.9, 1, 1], [0.6, 0.5, 0.05])
    again = review.push(workspace, server.url)
    assert (again.tasks, again.renewed, review.push(workspace, server.url).renewed) == ({}, 2, 0)
    assert api.tasks(pushed)[1]["predictions"][0]["result"] == drafted["predictions"][0]["result"]
    served = next_task(api, pushed)
    assert served["id"] == last["id"]
    api.submit(served)
    api.submit(first)
    assert review.pull(workspace, server.url).accepted == 2
    assert read_labels(workspace).boxes[[0, 2], 2] == pytest.approx([30, 27])


def test_a_dispute_is_reported_and_served_next(workspace, fleet, server, api, rsar):
    fleet([0.1, 0.2])
    pushed = review.push(workspace, server.url)
    task = api.tasks(pushed)[0]
    me = api.submit(task)["completed_by"]
    other = api("POST", "users/", {"email": f"second-{task['id']}@example.org", "username": "second"})["id"]
    api.submit(task, [], completed_by=other, parent_prediction=task["predictions"][0]["id"])
    output = rsar("review", "pull", "-w", workspace.root, "--url", server.url).output
    assert f"user {me} accepted it; user {other} deleted it" in output
    assert review.push(workspace, server.url).tasks == {"dispute": 1}
    assert next_task(api, pushed)["data"]["prompt"].startswith("Annotators disagree")
    assert not any("example.org" in line for line in workspace.database.iterdump())


def test_the_audit_has_its_own_project_and_shows_no_proposal(workspace, fleet, server, api, rsar):
    fleet([0.9] * 30)
    audit, queue = review.push(workspace, server.url, audit=10), review.push(workspace, server.url)
    assert (audit.url != queue.url, audit.objects, queue.objects) == (True, 10, 20)
    assert "the audit's 10 waiting tasks" in rsar("review", "status", "-w", workspace.root).stdout
    for task in api.tasks(audit):
        assert task["predictions"] == []
        value = {"x": 14, "y": 40, "width": 36, "height": 20, "rotation": 0}
        api.submit(
            task, [{"id": "a", "from_name": "box", "to_name": "picture", "type": "rectangle", "value": value}]
        )
    review.pull(workspace, server.url)
    status = json.loads(rsar("review", "status", "-w", workspace.root, "--json").stdout)
    assert (status["audit"]["sample"], status["audit"]["population"], status["pace"]) == (
        10,
        20,
        {"audit": 4},
    )
    assert "blind boxes" in rsar("review", "status", "-w", workspace.root).stdout


def test_a_new_or_renamed_class_gets_a_label_and_a_deleted_project_is_made_again(
    workspace, fleet, server, api
):
    fleet([0.1])
    pushed = review.push(workspace, server.url)
    project = pushed.url.split("/")[-2]
    api.submit(api.tasks(pushed)[0])
    workspace.database.execute("UPDATE objects SET class = 'vessel'")
    fleet([0.1], classes=("car",), name="land")
    review.push(workspace, server.url)
    assert api("GET", f"projects/{project}/")["parsed_label_config"]["class"]["labels"] == [
        "car",
        "vessel",
        "ship",
    ]
    api("DELETE", f"projects/{project}/")
    assert review.push(workspace, server.url).tasks == {"single": 1}


@pytest.mark.parametrize("method", ["create_project", "send"])
@pytest.mark.parametrize("arrives", ["never", "at once", "after the next push"])
def test_a_push_cut_off_at_a_request_leaves_no_duplicate(
    workspace, fleet, server, api, monkeypatch, method, arrives
):
    fleet([0.1, 0.2, 0.9])
    real, requests = getattr(Studio, method), []

    def cut(studio, *given):
        requests.append(given)
        if arrives == "at once":
            real(studio, *given)
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(Studio, method, cut)
        with pytest.raises(Killed):
            review.push(workspace, server.url)
    pushed = review.push(workspace, server.url)
    if arrives == "after the next push":
        with pushing.connect(workspace, server.url) as studio:
            real(studio, *requests[0])
        pushed = review.push(workspace, server.url)
    assert len(api.tasks(pushed)) == 3
    projects = api("GET", "projects/", page_size=100)["results"]
    ours = [each for each in projects if workspace.stamp("id") in each["description"] and each["task_number"]]
    assert len(ours) == 1


def test_killing_the_push_and_then_the_server_loses_and_repeats_nothing(
    workspace, fleet, host, server, api, monkeypatch
):
    fleet([0.1] * 130)
    command = [
        sys.executable,
        "-m",
        "rsar_builder",
        "review",
        "push",
        "-w",
        workspace.root,
        "--url",
        server.url,
    ]
    with subprocess.Popen(command) as process:
        while (
            process.poll() is None and not workspace.database.execute("SELECT 1 FROM review_tasks").fetchall()
        ):
            time.sleep(0.01)
        time.sleep(0.1)
        process.kill()
    pid, port = map(int, server.credentials_file.with_name("process.txt").read_text().split())
    real = Studio.send

    def send_to_a_dying_server(*given):
        threading.Timer(0.03, os.kill, (pid, signal.SIGKILL)).start()
        real(*given)
        time.sleep(0.1)
        return real(*given)

    with monkeypatch.context() as patch:
        patch.setattr(Studio, "send", send_to_a_dying_server)
        with pytest.raises(ReviewError, match="does not answer"):
            review.push(workspace, server.url)
    review.start(host, port)
    tasks = api.tasks(review.push(workspace, server.url))
    assert len(tasks) == len({task["data"]["picture"] for task in tasks}) == 130


def test_a_pull_cut_off_half_way_is_finished_by_the_next(workspace, fleet, server, api, monkeypatch):
    fleet([0.1] * 4)
    for task in api.tasks(review.push(workspace, server.url)):
        api.submit(task)
    real, lives = pulling.record, iter(range(3, -1, -1))

    def record(*given):
        counts = real(*given)
        if not next(lives):
            raise Killed
        return counts

    with monkeypatch.context() as patch:
        patch.setattr(pulling, "_TASKS_A_COMMIT", 2)
        patch.setattr(pulling, "record", record)
        with pytest.raises(Killed):
            review.pull(workspace, server.url)
    assert review.pull(workspace, server.url).accepted == 2
    assert workspace.database.execute("SELECT count(*) FROM decisions").fetchone() == (4,)


def test_each_mistake_in_reaching_a_server_names_its_remedy(workspace, server, rsar, monkeypatch):
    def refusal(*options):
        return rsar("review", "push", "-w", workspace.root, *options, status=1).output

    assert "rsar review start" in refusal()
    assert "rsar run" in refusal("--url", server.url)
    assert "by itself" in refusal("--url", server.url, "--audit", "--split", "test")
    assert "Label Studio's own address" in refusal("--url", f"{server.url}/projects/1/data")
    assert "hunter2" not in refusal("--url", server.url.replace("//", "//me:hunter2@"))
    assert "no address like" in refusal("--url", f"{server.url}a")
    assert "Push first" in rsar("review", "pull", "-w", workspace.root, "--url", server.url).output
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "f" * 40)
    assert "refused the token" in refusal("--url", server.url)
    monkeypatch.delenv("LABEL_STUDIO_API_KEY")
    assert "needs a token" in refusal("--url", server.url)
