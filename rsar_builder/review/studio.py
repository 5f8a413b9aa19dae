"""Label Studio's API, through its SDK."""

import base64
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from rsar_builder.config.review import SERVER_URL
from rsar_builder.errors import ReviewError
from rsar_builder.review import server
from rsar_builder.review.answers import Annotation
from rsar_builder.review.editor import MODEL_VERSION
from rsar_builder.review.regions import CLASS, Json, offer
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.review_tasks import Task

TOKEN_VARIABLE = "LABEL_STUDIO_API_KEY"
_KEY = "rsar_key"
_TIMEOUT = httpx.Timeout(600, connect=10)
_PAGE = 100  # tasks; the server loads each one's picture to list it
_TIME = "%Y-%m-%dT%H:%M:%S.%fZ"
_SLOWEST_COMMIT = timedelta(minutes=1)  # a change can become visible this long after the time that it carries
_SCORE_RANGE = 10
# The server applies one list of fields to a task and to its annotations.
_ANSWER_FIELDS = (
    "id,meta,annotations,result,was_cancelled,lead_time,completed_by,updated_by,created_at,updated_at,"
    "parent_prediction,parent_annotation"
)


@dataclass(frozen=True)
class RemoteProject:
    id: int
    created_at: str
    description: str
    labels: list[str]


@dataclass(frozen=True)
class RemoteTask:
    id: int
    key: str
    annotations: list[Annotation]
    skipped: bool
    seconds: float


class Studio:
    def __init__(self, url: str, client: Any) -> None:
        self.url, self._client = url, client

    def projects(self) -> list[RemoteProject]:
        found = self._client.projects.list(
            include="id,created_at,description,parsed_label_config", page_size=_PAGE
        )
        return [_project(each) for each in found]

    def create_project(self, description: str, settings: Json) -> RemoteProject:
        return _project(self._client.projects.create(description=description, **settings))

    def set_editor(self, project: int, label_config: str) -> None:
        self._client.projects.update(project, label_config=label_config)

    def send(self, project: int, tasks: Sequence[Json]) -> list[int]:
        """Imports tasks made by `to_import`, and returns their ids."""
        return list(self._client.projects.import_tasks(project, request=tasks, return_task_ids=True).task_ids)

    def delete_task(self, task: int) -> None:
        self._client.tasks.delete(str(task))

    def survey(self, project: int) -> tuple[int, str | None]:
        """How many tasks the project has, and a time from which no later change will be missed."""
        page = self._page(project, "updated_at", {"ordering": ["-tasks:updated_at"]}, size=1)
        if not page["tasks"]:
            return 0, None
        newest = datetime.fromisoformat(page["tasks"][0]["updated_at"])
        return page["total"], (newest - _SLOWEST_COMMIT).astimezone(UTC).strftime(_TIME)

    def task_ids(self, project: int) -> set[int]:
        return {task["id"] for task in self._tasks(project, "id")}

    def changed(self, project: int, since: str | None) -> Iterator[RemoteTask]:
        filters = [_filter("updated_at", "greater_or_equal", "Datetime", since)] if since else []
        for task in self._tasks(project, _ANSWER_FIELDS, filters):
            every = task["annotations"]
            submitted = [_annotation(each) for each in every if not each["was_cancelled"]]
            seconds = sum(each["lead_time"] or 0 for each in every)
            key = str((task["meta"] or {}).get(_KEY))
            yield RemoteTask(
                task["id"], key, sorted(submitted, key=lambda each: each.id), bool(every), seconds
            )

    def untouched(self, project: int) -> dict[int, int]:
        """The prediction of each task that has no annotation, skip or draft."""
        filters = [
            _filter("total_annotations", "equal", "Number", 0),
            _filter("cancelled_annotations", "equal", "Number", 0),
            _filter("draft_exists", "equal", "Boolean", False),
        ]
        return {
            task["id"]: prediction["id"]
            for task in self._tasks(project, "id,predictions", filters)
            for prediction in task["predictions"]
            if prediction["model_version"] == MODEL_VERSION
        }

    def update_prediction(self, prediction: int, task: Task, score: float) -> None:
        self._client.predictions.update(prediction, result=offer(task), score=score / _SCORE_RANGE)

    def _tasks(self, project: int, fields: str, filters: Sequence[Json] = ()) -> Iterator[Json]:
        """Pages by id, since numbered pages shift while people work."""
        last, more = 0, True
        while more:
            items = [*filters, _filter("id", "greater", "Number", last)]
            query = {"filters": {"conjunction": "and", "items": items}, "ordering": ["tasks:id"]}
            page = self._page(project, fields, query, _PAGE)
            yield from page["tasks"]
            more = page["total"] > len(page["tasks"])
            last = page["tasks"][-1]["id"] if more else last

    def _page(self, project: int, fields: str, query: Json, size: int) -> Json:
        # `review` spares the server the columns of its task list.
        page = self._client.tasks.list(
            project=project,
            include=fields,
            query=json.dumps(query),
            page_size=size,
            resolve_uri=False,
            review=True,
        )
        return dict(page.response.model_dump(mode="json", exclude_unset=True, warnings=False))


def to_import(task: Task, score: float, picture: bytes, origin: str) -> Json:
    """The picture travels inside the task, so the server needs no sight of our disk."""
    address = f"data:image/jpeg;base64,{base64.b64encode(picture).decode()}"
    entry: Json = {
        "data": {"picture": address, "prompt": task.prompt, "origin": origin},
        "meta": {_KEY: task.key},
    }
    if task.kind != "audit":
        entry["predictions"] = [
            {"model_version": MODEL_VERSION, "score": score / _SCORE_RANGE, "result": offer(task)}
        ]
    return entry


@contextmanager
def connect(workspace: Workspace, url: str | None = None) -> Iterator[Studio]:
    """The server at `url`, else that of `rsar.toml`, else the workspace's own."""
    url = url or workspace.config.review.url
    address, token = _team_server(url) if url else _own_server(workspace)
    try:
        with httpx.Client(
            timeout=_TIMEOUT, trust_env=bool(url), event_hooks={"response": [_unlink]}
        ) as transport:
            # A retried import would be made twice.
            client = LabelStudio(  # type: ignore[no-untyped-call]
                base_url=address, api_key=token, max_retries=0, httpx_client=transport
            )
            yield Studio(address, client)
    except httpx.HTTPError as error:
        raise ReviewError(
            f"Label Studio at {address} does not answer: {error}. Run this again once it does."
        ) from None
    except ApiError as error:
        if error.status_code in (401, 403):
            place = TOKEN_VARIABLE if url else f"`token` in {workspace.root / server.CREDENTIALS}"
            raise ReviewError(
                f"{address} refused the token. Set {place} to one from its Account page."
            ) from None
        raise ReviewError(
            f"{address} answered {error.status_code}: {str(error.body)[:300]}\n"
            "Check that this is Label Studio's own address, then run this again."
        ) from None


def _unlink(response: httpx.Response) -> None:
    """A response and its stream refer to each other, which keeps both bodies until a full collection."""
    response.stream = httpx.ByteStream(response.read())


def _own_server(workspace: Workspace) -> tuple[str, str]:
    own = server.running(workspace)
    if own is None:
        raise ReviewError(
            f"No Label Studio runs for {workspace.root}. Run `rsar review start`, or pass --url."
        )
    return own.url, own.credentials().token


def _team_server(url: str) -> tuple[str, str]:
    if not re.fullmatch(SERVER_URL, url):
        raise ReviewError("--url must be like https://host:port, with no user name, password or query.")
    try:
        _ = urlsplit(url).port, httpx.URL(url)
    except (ValueError, httpx.InvalidURL) as error:
        raise ReviewError(f"{url} is no address like https://host:port. {error}.") from None
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable() and token):
        raise ReviewError(f"{url} needs a token. Set {TOKEN_VARIABLE} to one from its Account page.")
    return url.rstrip("/"), token


def _filter(column: str, operator: str, kind: str, value: object) -> Json:
    return {"filter": f"filter:tasks:{column}", "operator": operator, "type": kind, "value": value}


def _project(project: Any) -> RemoteProject:
    labels = (project.parsed_label_config or {}).get(CLASS, {}).get("labels", [])
    return RemoteProject(project.id, project.created_at.isoformat(), project.description or "", labels)


def _annotation(entry: Json) -> Annotation:
    """Its annotator is whoever changed it last, by number, so that no e-mail address is stored."""
    age = datetime.fromisoformat(entry["updated_at"]) - datetime.fromisoformat(entry["created_at"])
    number = (age > timedelta(seconds=1) and entry["updated_by"]) or entry["completed_by"]
    copied = bool(entry["parent_prediction"] or entry["parent_annotation"])
    return Annotation(entry["id"], f"user {number}", entry["updated_at"], entry["result"] or [], copied)
