"""Cuts each image into two tiles that share a strip, and counts how often the overlap is found."""

import argparse
import tempfile
from pathlib import Path

import cv2

from benchmarks.measure import print_markdown
from rsar_builder.duplicates import find_leaks
from rsar_builder.images.info import ImageFile

WIDTHS = 32, 50, 100, 200
QUALITIES = 95, 75, 50


def share_found(images, width, quality, folder):
    files = []
    for pixels in images:
        # Odd offsets put the two tiles' JPEG blocks out of step.
        middle = pixels.shape[1] // 2 | 1
        for tile in (pixels[:512, : middle + width // 2], pixels[3:515, middle - width // 2 :]):
            files.append(ImageFile(folder / f"{len(files)}.jpg", *tile.shape[::-1], ".jpg"))
            cv2.imwrite(str(files[-1].path), tile.copy(), [cv2.IMWRITE_JPEG_QUALITY, quality])
    leaks = find_leaks(files, ["train", "test"] * len(images))
    return f"{sum(leak.first // 2 == leak.second // 2 for leak in leaks) / len(images):.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of JPEGs, such as HRSID's")
    parser.add_argument("--count", type=int, default=120)
    arguments = parser.parse_args()
    paths = sorted(arguments.images.glob("*.jpg"))[: arguments.count]
    images = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths]
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            (quality, *(share_found(images, width, quality, Path(scratch)) for width in WIDTHS))
            for quality in QUALITIES
        ]
    print_markdown(["JPEG quality", *(f"{width} px" for width in WIDTHS)], rows)


if __name__ == "__main__":
    main()
