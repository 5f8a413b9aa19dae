"""Sources to release at SARDet-100K's size and at a tenth of it, beside only decoding each image once.

    python -m benchmarks.scale FOLDER [--images N]

FOLDER needs room for three copies of the images: 22 GB at full size.
The generated sets stay there for the next run.
"""

import argparse
import json
import shutil
import sys
from pathlib import Path

from benchmarks.measure import measure, measure_rsar, print_markdown

IMAGES = 116_598

# Every core, straight to grey, and the clock starts after the imports: the least that any tool must do.
DECODE = """
import os, sys, time, cv2
from concurrent.futures import ThreadPoolExecutor
from glob import glob
cv2.setNumThreads(1)
paths, cores = glob(sys.argv[1] + "/*/*.jpg"), os.cpu_count()
def decode(share):
    for path in paths[share::cores]:
        cv2.imread(path, cv2.IMREAD_GRAYSCALE)
start = time.perf_counter()
list(ThreadPoolExecutor(cores).map(decode, range(cores)))
print(time.perf_counter() - start)
"""

# What `rsar run SOURCE` calls, with the clock read after each stage.
RUN = """
import json, sys, time
from pathlib import Path
marks = [time.perf_counter()]
from rsar_builder import pipeline
from rsar_builder.workspace import Workspace
marks.append(time.perf_counter())
with Workspace.create(sys.argv[2]) as workspace:
    run = pipeline.run(workspace, Path(sys.argv[1]), after_stage=lambda _: marks.append(time.perf_counter()))
splits = run.release.splits.values()
print(json.dumps({
    "seconds": [later - earlier for earlier, later in zip(marks, marks[1:])],
    "released": f"{sum(each.images for each in splits):,} / {sum(each.boxes for each in splits):,}",
    "path": str(run.release.path),
}))
"""
STAGES = ("imports", "ingest", "clean", "train", "label", "release")


def cell(cost):
    return f"{cost.seconds:.1f} s, {cost.peak_megabytes:,.0f} MB"


def column(folder, images):
    """Each figure by its row's title. They also go to stderr as they come, since a full run is long."""
    source, workspace, figures = folder / "set", folder / "workspace", {}

    def note(title, value):
        figures[title] = value
        print(f"{images:,} images, {title}: {value}", file=sys.stderr, flush=True)

    def time_command(title, *arguments):
        cost = measure_rsar(*arguments)
        note(f"`rsar {title}`", cell(cost))
        return cost.stdout

    def generate(more):
        return measure(
            sys.executable, "-m", "benchmarks.scale_set", folder, "--images", images, "--more", more
        )

    def run(title):
        cost = measure(sys.executable, "-c", RUN, source, workspace)
        result = json.loads(cost.stdout)
        note(title, f"{cell(cost)}, {cost.cpu_seconds:.0f} CPU s")
        stages = zip(STAGES, result["seconds"], strict=True)
        note(f"{title}: stages, s", ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in stages))
        note(f"{title}: images / boxes released", result["released"])
        return cost.seconds, dict(zip(STAGES, result["seconds"], strict=True)), Path(result["path"])

    shutil.rmtree(workspace, ignore_errors=True)
    note("generating the set", f"{generate(0).seconds:.0f} s")
    # The quicker of two passes, so that a cold disk does not flatter the ratio.
    decoding = min(
        float(measure(sys.executable, "-c", DECODE, source / "JPEGImages").stdout) for _ in range(2)
    )
    note("decoding each image once", f"{decoding:.1f} s")
    full, stages, first = run("first run")
    note("first run ÷ decoding", f"{full / decoding:.1f}")
    steady = full - stages["imports"] - stages["train"]
    note(
        "ms an image (without imports and train)",
        f"{1000 * full / images:.2f} ({1000 * steady / images:.2f})",
    )

    here = ("-w", workspace)
    scoring = ("--truth", folder / "truth", "--worst", workspace / "worst.png", "--json")
    commands = {
        "--help": ("--help",),
        "status": ("status", *here),
        "run, nothing changed": ("run", *here),
        **{f"{name}, nothing changed": (name, *here) for name in STAGES[1:]},
        "review status": ("review", "status", *here),
        "verify": ("verify", first),
        "report": ("report", *here),
        "report RELEASE": ("report", first),
        "evaluate": ("evaluate", first, *scoring),
    }
    printed = {title: time_command(title, *arguments) for title, arguments in commands.items()}
    scores = json.loads(printed["evaluate"])
    note(
        "mean IoU, simulated (unchanged)", f"{scores['mean_iou']:.3f} ({scores['unchanged']['mean_iou']:.3f})"
    )
    note("size of the report", f"{(workspace / 'report.html').stat().st_size / 1e6:.2f} MB")

    generate(max(images // 100, 1))
    again, _, second = run("run after adding 1%")
    note("run after adding 1% ÷ first run", f"{again / full:.1%}")
    time_command("diff", "diff", first, second)
    shutil.rmtree(workspace)
    return figures


def main(folder, images):
    sizes = images // 10, images
    columns = [column(folder.resolve() / str(size), size) for size in sizes]
    rows = ([title, *(each[title] for each in columns)] for title in columns[0])
    print_markdown(["", *(f"{size:,} images" for size in sizes)], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=IMAGES)
    main(**vars(parser.parse_args()))
