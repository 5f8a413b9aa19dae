"""A side-by-side picture for each finding, kept in the workspace's cache."""

import hashlib
import re
from dataclasses import replace
from typing import get_args

from rsar_builder.clean.plan import Panel, Plan
from rsar_builder.drawing import SOURCE_COLOUR, captioned, chip_window, draw_window, encode, gallery
from rsar_builder.geometry.boxes import from_horizontal
from rsar_builder.geometry.window import Window
from rsar_builder.images.parallel import map_ahead
from rsar_builder.images.scene import Pixels
from rsar_builder.progress import track
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.findings import Action, Finding

_SIDE = 320
_WHITE = 255, 255, 255


def draw_findings(workspace: Workspace, plan: Plan, limit: int | None) -> list[Finding]:
    """The plan's findings, drops first. The first `limit` get a picture, and older pictures are deleted."""
    folder = workspace.cache / "findings"
    folder.mkdir(parents=True, exist_ok=True)
    actions = get_args(Action)
    noted = sorted(plan.findings.values(), key=lambda each: (actions.index(each[0].action), each[0].image_id))
    names = [_file_name(plan, finding, panels) for finding, panels in noted]
    drawn = {path.name for path in folder.iterdir()}
    for name in drawn - set(names):
        (folder / name).unlink()

    def draw(index: int) -> str:
        picture = gallery([_draw_panel(plan, panel) for panel in noted[index][1]], columns=2)
        # A killed run leaves no half picture under a picture's name. A cache needs no fsync.
        draft = folder / f".draft-{index}"
        draft.write_bytes(encode(picture, ".jpg"))
        return draft.replace(folder / names[index]).name

    missing = [index for index, name in enumerate(names[:limit]) if name not in drawn]
    drawn.update(track(map_ahead(draw, missing), "Drawing findings", len(missing)))
    place = folder.relative_to(workspace.root).as_posix()
    return [
        replace(finding, picture=f"{place}/{name}" if name in drawn else None)
        for (finding, _), name in zip(noted, names, strict=True)
    ]


def _file_name(plan: Plan, finding: Finding, panels: list[Panel]) -> str:
    """Changes with what the picture shows."""
    shown = [
        (plan.images[each.drawn_from or each.image_id].sha256, each.caption, each.boxes.tolist())
        for each in panels
    ]
    digest = hashlib.sha256(repr((finding.id, shown)).encode()).hexdigest()
    return re.sub(r"[^\w.]+", "-", finding.id)[:60] + f"-{digest[:8]}.jpg"


def _draw_panel(plan: Plan, panel: Panel) -> Pixels:
    file = plan.images[panel.drawn_from or panel.image_id].file
    if panel.around is not None:
        window = chip_window(panel.around, _SIDE, margin=2)
    else:
        window = Window.square(file.width / 2, file.height / 2, max(file.width, file.height), _SIDE)
    with plan.scenes.open(file) as scene:
        picture = draw_window(scene, window, [(from_horizontal(panel.boxes), SOURCE_COLOUR)])
    return captioned(picture, (panel.caption, _WHITE))
