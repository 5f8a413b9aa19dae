"""Drawing two sources, running the pipeline on them and scoring the result."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import tomlkit

from rsar_builder import pipeline
from rsar_builder.demo.picture import draw_before_and_after
from rsar_builder.errors import WorkspaceError
from rsar_builder.evaluation import Evaluation, evaluate
from rsar_builder.ingest import add_source
from rsar_builder.ingest.register import DEMO_FOLDER, DEMO_STAMP, write_config
from rsar_builder.metrics import Comparison
from rsar_builder.progress import log
from rsar_builder.report import report
from rsar_builder.simulation import CLASSES, write_source
from rsar_builder.simulation.source import STYLES
from rsar_builder.snapshot import Snapshot, check_output
from rsar_builder.workspace import Workspace

_SHARES = dict.fromkeys(CLASSES, 1.0) | {"ship": 3.0}  # ships lead, as they do in RSAR
_LENGTHS = 10, 120


@dataclass(frozen=True)
class Demo:
    run: pipeline.Run
    scores: Evaluation
    report: Path
    picture: Path


def demo(
    workspace: Workspace,
    scenes: int = 300,
    *,
    device: str = "auto",
    picture: Path | None = None,
    after_stage: Callable[[pipeline.StageResult], None] = lambda _: None,
) -> Demo:
    """Takes simulated sources, one in each drawing style, to a release, a report and a picture.

    The truth lies apart from the sources, and serves only the scores.
    """
    picture = picture or workspace.root / "before-after.png"
    check_output(picture, "--picture", (".png", ".jpg"))
    with workspace.writing():
        truth = _draw_sources(workspace, scenes)
        run = pipeline.run(workspace, device=device, after_stage=after_stage)
        scores = evaluate(run.release.path, truth, picture=workspace.root / "worst-cases.png")
        overall = Comparison("all simulated objects", scores, scores.unchanged)
        by_source = [replace(each, group=f"source: {each.group}") for each in scores.by_source]
        page = report(workspace.root, scores=[overall, *scores.by_class, *by_source])
        draw_before_and_after(Snapshot.of_workspace(workspace), CLASSES, picture)
    return Demo(run, scores, page.path, picture)


def _draw_sources(workspace: Workspace, scenes: int) -> Path:
    """Returns the folder of the truth."""
    folder, drawn = workspace.root / DEMO_FOLDER, workspace.stamp(DEMO_STAMP)
    names = {style: f"simulated-{style}" for style in STYLES}
    if set(workspace.config.sources) - set(names.values()) or (drawn is None and folder.exists()):
        raise WorkspaceError(
            f"{workspace.root} holds data of your own, which the demo must not mix with. "
            "Give it a new folder with -w DIR."
        )
    if drawn != str(scenes) or not folder.exists():
        log(f"Simulating {scenes:,} scenes in {folder}")
        workspace.set_stamp(DEMO_STAMP, "begun")
        shutil.rmtree(folder, ignore_errors=True)
        _describe(workspace)
        for seed, (style, name) in enumerate(names.items()):
            count = (scenes + seed) // len(names)
            source = write_source(
                folder / style,
                folder / "truth",
                count,
                style=style,
                seed=seed,
                shares=_SHARES,
                lengths=_LENGTHS,
            )
            add_source(workspace, source.labels, source.images, name)
        workspace.set_stamp(DEMO_STAMP, str(scenes))
    return folder / "truth"


def _describe(workspace: Workspace) -> None:
    settings = tomlkit.parse(workspace.config_path.read_text("utf-8-sig"))
    about = {
        "name": "RSAR Builder demo",
        "description": "Simulated SAR scenes. The pipeline saw only their horizontal boxes.",
        "classes": list(CLASSES),
    }
    settings.setdefault("dataset", about)
    write_config(workspace, tomlkit.dumps(settings).encode())
