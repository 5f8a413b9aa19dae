import numpy as np

BOX = (40, 30, 80, 42)


def test_labelled_images_that_show_nothing_are_dropped(bench):
    bench.add("black", np.zeros((192, 256), np.uint8), [BOX], "train")
    bench.add("white.jpg", np.full((64, 90), 255, np.uint8), [BOX], "test")
    bench.add("speckle.jpg", bench.sea(0), [BOX], "train")
    bench.add("static", np.random.default_rng(0).integers(0, 256, (300, 300), np.uint8), [BOX], "train")
    bench.add("background", bench.sea(1), [], "train")
    assert set(bench.run()) == {"blank:black", "blank:white", "noise:speckle", "noise:static"}
    assert list(bench.splits()) == ["background"]


def test_faint_and_tiny_objects_keep_their_images(bench):
    faint, tiny, dark = (bench.sea(seed, width=800, height=800) for seed in range(3))
    faint[30:42, 40:80] += 8
    tiny[35:37, 50:53] = 160
    dark[30:42, 40:80] = dark[30:42, 40:80] * 0.8
    for name, pixels in {"faint": faint, "tiny": tiny, "dark": dark}.items():
        bench.add(name, pixels, [(150, 150, 170, 170), BOX], "train")
    assert bench.run() == {}


def test_an_image_in_which_a_person_saw_an_object_stays(bench):
    bench.add("a", bench.sea(0), [BOX], "train")
    bench.ingest()
    bench.decide(bench.labels("a").id[0], "accepted", (60, 36, 40, 12, 0))
    assert bench.run() == {}
