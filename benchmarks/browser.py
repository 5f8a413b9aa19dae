"""Label Studio's editor in real Chromium, worked by mouse and keys, for tests and the guide's pictures."""

import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from playwright.sync_api import Page, Route, sync_playwright

from rsar_builder.geometry.boxes import turn
from rsar_builder.review.server import Server
from rsar_builder.workspace.review_tasks import Task

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_DOUBLE_CLICK_MS = 400
_READY = """previous => {
    const store = window.Htx, picture = store?.annotationStore.selected?.names.get("picture");
    return store?.task && store.task.id !== previous && !store.isLoading && picture?.imageIsLoaded
        && picture.isReady && picture.stageRef && store.task.id;
}"""
_HANDLE = """() => {
    const stage = Konva.stages.at(-1), handle = stage.findOne(".rotater")?.getAbsolutePosition();
    const corner = stage.content.getBoundingClientRect();
    return handle && [corner.x + handle.x, corner.y + handle.y];
}"""


@dataclass
class Editor:
    """Points are in the image of a task's first cell. The mouse lands on whole pixels of the screen."""

    page: Page
    blocked: list[str] = field(default_factory=list)
    """Requests that the pages made of any other server."""
    _task: int | None = None

    def click(self, task: Task, point: tuple[float, float]) -> np.ndarray:
        """Returns the point that was really hit."""
        origin, scale = self._view(task)
        spot = np.rint(origin + scale * np.array(point))
        self.page.mouse.move(*spot, steps=3)
        self._settle()
        self.page.mouse.click(*spot)
        self.page.wait_for_timeout(_DOUBLE_CLICK_MS)
        return (spot - origin) / scale

    def drag(self, task: Task, start: tuple[float, float], end: tuple[float, float]) -> np.ndarray:
        """Returns how far the mouse really went."""
        origin, scale = self._view(task)
        first, last = np.rint(origin + scale * np.array([start, end]))
        self._drag(first, last)
        return (last - first) / scale

    def turn(self, task: Task, centre: tuple[float, float], angle: float) -> float:
        """Swings the selected box's handle about its centre, and returns by how much it really did."""
        origin, scale = self._view(task)
        middle = origin + scale * np.array(centre)
        arm = np.array(self.page.wait_for_function(_HANDLE).json_value()) - middle
        first, last = np.rint(middle + np.array([arm, 2 * turn(arm, angle)]))
        self._drag(first, last)
        # The handle keeps its offset from the mouse.
        x, y = arm + last - first
        return math.remainder(math.atan2(y, x) - math.atan2(arm[1], arm[0]), math.tau)

    def press(self, *keys: str) -> None:
        for key in keys:
            self.page.keyboard.press(key)
            self._settle()

    def submit(self, *, last: bool = False) -> None:
        with self.page.expect_response(lambda response: "/annotations" in response.url and response.ok):
            self.press("Control+Enter")
        if not last:
            self._wait_for_task()

    def open(self, project_url: str) -> None:
        """Starts on the project's queue, past its instructions."""
        self.page.goto(project_url)
        self.page.get_by_text("Label All Tasks").click()
        instructions = self.page.get_by_text("Labeling Instructions")
        instructions.wait_for()
        self._wait_for_task()
        self.press("Escape")
        instructions.wait_for(state="detached")

    def _wait_for_task(self) -> None:
        self._task = self.page.wait_for_function(_READY, arg=self._task).json_value()
        self.page.wait_for_timeout(_DOUBLE_CLICK_MS)

    def _drag(self, first: np.ndarray, last: np.ndarray) -> None:
        self.page.mouse.move(*first)
        self.page.mouse.down()
        self.page.mouse.move(*last, steps=8)
        self.page.mouse.up()
        self.page.wait_for_timeout(_DOUBLE_CLICK_MS)

    def _settle(self) -> None:
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def _view(self, task: Task) -> tuple[np.ndarray, float]:
        """Where the image's corner lies on the screen, and how large its pixels are there."""
        shown, window = self.page.locator(".lsf-image img").bounding_box(), task.cells[0].window
        scale = shown["width"] / task.size[0] * window.zoom
        return np.array([shown["x"] - window.x * scale, shown["y"] - window.y * scale]), scale


@contextmanager
def open_editor(server: Server, project_url: str) -> Iterator[Editor]:
    """Logs in, with every request to another server blocked."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(90_000)
        editor, credentials = Editor(page), server.credentials()

        def block(route: Route) -> None:
            editor.blocked.append(route.request.url)
            route.abort()

        page.route(lambda url: not url.startswith(f"{server.url}/"), block)
        page.goto(f"{server.url}/user/login/")
        page.fill("#email", credentials.username)
        page.fill("#password", credentials.password)
        page.keyboard.press("Enter")
        page.wait_for_url(lambda url: "login" not in url)
        editor.open(project_url)
        yield editor
        browser.close()
