"""Two processes on loopback, started as torchrun starts them."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

from rsar_builder.evaluation import evaluate
from rsar_builder.labelling.stage import label, train
from rsar_builder.workspace import Workspace
from rsar_builder.workspace.inventory import read_labels

# The second process dies as it starts on its second share of the images.
DIES = """
import os, sys
from rsar_builder.commands import main
from rsar_builder.labelling import proposing
from rsar_builder.labelling.chip.engine import ChipEngine

proposing._BOXES_AT_ONCE, predict, calls = 10, ChipEngine.predict, []
def dying(engine, samples):
    if calls and os.environ["RANK"] == "1":
        os.kill(os.getpid(), 9)
    calls.append(1)
    return predict(engine, samples)
ChipEngine.predict = dying
main(sys.argv[1:])
"""

# An optimiser imports torch.distributed.nn. The long interval keeps Gloo's threads waiting for the GIL.
ENDS = """
import os, sys
from rsar_builder.labelling.team import join_team

with join_team("cpu") as team:
    import torch.distributed.nn
    sys.setswitchinterval(10)
    assert team.ask_leader(lambda: team.rank) == 0
    threads = len(os.listdir("/proc/self/task"))
assert len(os.listdir("/proc/self/task")) < threads
"""


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = (
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    )
    environment = os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    return subprocess.run(
        [sys.executable, *command, *arguments], capture_output=True, text=True, env=environment, timeout=300
    )


def proposals(workspace):
    return [key for (key,) in workspace.database.execute("SELECT object_id FROM proposals ORDER BY 1")]


def test_two_processes_reach_the_same_quality_and_label_each_box_once(quick, add_scenes, tmp_path):
    source = add_scenes(quick)
    shutil.copytree(quick.root, tmp_path / "shared")
    train(quick)
    label(quick)
    done = torchrun("-m", "rsar_builder", "run", "-w", tmp_path / "shared", "--device", "cpu")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Released 0.1.0") == 1
    with Workspace(tmp_path / "shared") as shared:
        assert proposals(shared) == sorted(read_labels(shared).id)
    alone, together = (evaluate(root, source.truth).mean_iou for root in (quick.root, tmp_path / "shared"))
    assert abs(alone - together) < 0.015


def test_a_killed_worker_loses_nothing(quick, add_scenes, tmp_path):
    source = add_scenes(quick)
    train(quick)
    (tmp_path / "dies.py").write_text(DIES)
    assert torchrun(tmp_path / "dies.py", "label", "-w", quick.root, "--device", "cpu").returncode != 0
    assert 20 <= len(proposals(quick)) < source.boxes
    done = torchrun("-m", "rsar_builder", "label", "-w", quick.root, "--device", "cpu")
    assert done.returncode == 0, done.stderr
    assert proposals(quick) == sorted(read_labels(quick).id)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_the_threads_that_carry_messages_end_before_python_does(tmp_path):
    (tmp_path / "ends.py").write_text(ENDS)
    done = torchrun(tmp_path / "ends.py")
    assert done.returncode == 0, done.stderr
