import json
import shutil
import subprocess
import sys

import pytest

from rsar_builder.evaluation import evaluate
from rsar_builder.formats.manifest import read_manifest
from rsar_builder.simulation import write_source

# Runs `rsar`, and dies as the named function of the package returns.
DIES = """
import importlib, os, sys
from rsar_builder.commands import main

module, _, name = sys.argv[1].rpartition(".")
module = importlib.import_module(f"rsar_builder.{module}")
function = getattr(module, name)
setattr(module, name, lambda *arguments, **named: (function(*arguments, **named), os.kill(os.getpid(), 9)))
main(sys.argv[2:])
"""
KILL_POINTS = (
    "ingest.ingest_path",
    "clean.stage.store_cleaning",
    "labelling.chip.training.optimise",
    "labelling.training.keep",
    "labelling.proposing.add_proposals",
    "release.stage.write_images",
)


@pytest.fixture
def run(tmp_path):
    """The arguments of `rsar run` on a small source, into the workspace of that name."""
    source = write_source(tmp_path / "sea", tmp_path / "truth", 12, shares={"ship": 1})

    def arguments(name):
        (tmp_path / name).mkdir(exist_ok=True)
        if not (tmp_path / name / "rsar.toml").exists():
            (tmp_path / name / "rsar.toml").write_text("[labelling]\neffort = 0.05\n")
        return "run", source.labels, "--images", source.images, "-w", tmp_path / name

    return arguments


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_killed_in_each_stage_ends_in_the_same_release(run, rsar, tmp_path):
    rsar(*run("whole"))
    for point in KILL_POINTS:
        killed = subprocess.run(
            [sys.executable, "-c", DIES, point, *run("killed")], capture_output=True, text=True
        )
        assert killed.returncode == -9, killed.stderr
    rsar(*run("killed"))
    assert contents(tmp_path / "killed" / "releases") == contents(tmp_path / "whole" / "releases")


def test_running_again_does_no_work_even_after_a_move(run, rsar, tmp_path):
    assert "envelopes of rotated boxes" in rsar(*run("first")).stdout
    (tmp_path / "moved").mkdir()
    for name in ("sea", "first"):
        shutil.move(tmp_path / name, tmp_path / "moved")
    again = json.loads(rsar("run", "-w", tmp_path / "moved" / "first", "--json").stdout)
    assert not again["train"]["changed"]
    assert not again["label"]["labelled"]
    assert (again["release"]["version"], again["release"]["created"]) == ("0.1.0", False)


def test_status_counts_and_names_the_next_step(run, rsar, tmp_path):
    def status():
        return json.loads(rsar("status", "-w", tmp_path / "work", "--json").stdout)

    rsar("ingest", *run("work")[1:])
    boxes = len(json.loads((tmp_path / "sea" / "annotations.json").read_text())["annotations"])
    assert [status()[key] for key in ("images", "objects", "next")] == [12, boxes, "rsar run"]
    rsar("run", "-w", tmp_path / "work")
    assert (status()["releases"], status()["next"]) == (["0.1.0"], "rsar review start")
    assert f"{boxes} boxes are unreviewed" in rsar("status", "-w", tmp_path / "work").stdout

    settings = tmp_path / "work" / "rsar.toml"
    settings.write_text(settings.read_text().replace("effort", "round = { ship = true }\neffort"))
    for command, step in ("release", "rsar run"), ("run", "rsar review start"):
        rsar(command, "-w", tmp_path / "work")
        assert status()["next"] == step


def test_the_manifest_names_the_default_coder_and_naming_it_trains_nothing(run, rsar, tmp_path):
    rsar(*run("work"))
    (model,) = read_manifest(tmp_path / "work/releases/0.1.0").models
    assert model.description["settings"]["coder"] == "acm"
    settings = tmp_path / "work/rsar.toml"
    settings.write_text(settings.read_text().replace("effort", 'coder = "acm"\neffort'))
    assert not json.loads(rsar("train", "-w", tmp_path / "work", "--json").stdout)["changed"]


def test_drawing_styles_follow_their_boxes_through_a_class_map(workspace, rsar, tmp_path):
    source = write_source(tmp_path / "port", tmp_path / "truth", 12, shares={"ship": 1, "tank": 1})
    workspace.config_path.write_text("[labelling]\neffort = 0.05\n")
    rsar("run", source.labels, "--images", source.images, "-w", workspace.root)
    settings = workspace.config_path.read_text()
    for class_map, styles in {
        'ship = "tank", tank = "ship"': {"tank": "envelope", "ship": "round"},
        'ship = "boat"': {"boat": "envelope", "tank": "round"},
        'ship = "boat", tank = ""': {"boat": "envelope"},
    }.items():
        workspace.config_path.write_text(f"{settings}class_map = {{ {class_map} }}\n")
        released = json.loads(rsar("release", "-w", workspace.root, "--json").stdout)
        manifest = read_manifest(workspace.releases / released["version"])
        assert {each.class_name: each.style for each in manifest.styles} == styles
        again = json.loads(rsar("run", "-w", workspace.root, "--json").stdout)
        assert (again["label"]["labelled"], again["release"]["created"]) == (0, False)


@pytest.mark.parametrize("arguments", [["--help"], ["status"]])
def test_help_and_status_import_no_heavy_library(workspace, arguments):
    heavy = ["torch", "label_studio_sdk", "pandas", "cv2", "scipy", "shapely"]
    script = f"import sys; sys.modules.update(dict.fromkeys({heavy}))\n"
    script += "from rsar_builder.commands import main; main()"
    subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=workspace.root, check=True, capture_output=True
    )


@pytest.mark.parametrize(("labels", "least"), [("ssdd/drawn.json", 0.8), ("hrsid/envelopes.json", 0.89)])
def test_real_ships_come_out_well_with_no_option(rsar, real_data, tmp_path, labels, least):
    source = real_data / labels
    rsar("run", source, "--images", source.with_name("images"), "-w", tmp_path)
    scored = evaluate(tmp_path / "releases" / "0.1.0", real_data / "truth" / source.parent.name)
    assert scored.mean_iou >= least
    assert scored.extra_boxes == 0
    rsar("verify", tmp_path / "releases" / "0.1.0")


def test_faint_real_aircraft_are_not_taken_for_envelopes_or_tanks(rsar, real_data, tmp_path):
    (tmp_path / "rsar.toml").write_text("[labelling]\neffort = 0.05\n")
    result = json.loads(rsar("run", real_data / "samples" / "sar-aircraft", "-w", tmp_path, "--json").stdout)
    assert {each["style"] for each in result["label"]["styles"]} == {"tight"}
