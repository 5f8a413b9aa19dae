from rsar_builder.ingest import ingest, ingest_path
from rsar_builder.workspace.inventory import read_set_aside


def with_classes(source, *names):
    source.labelled("a", *[(place * 5, 20, place * 5 + 20, 40, name) for place, name in enumerate(names)])
    return source.path


def strays(result):
    return {stray.class_name: stray.suggestion for stray in result.strays}


def test_a_class_in_another_case_is_merged_and_told(workspace, folder):
    (first,) = ingest_path(workspace, with_classes(folder("first"), "Ship", "ship ", "ship")).sources
    assert (first.classes, first.notes) == ({"ship": 3}, ["Class 'Ship' is read as 'ship'."])
    assert ingest_path(workspace, with_classes(folder("second"), "SHIP")).sources[0].classes == {"ship": 1}


def test_slips_are_named_with_a_suggestion_and_real_classes_are_not(workspace, source):
    names = ["ship"] * 6 + ["Boeing737"] * 6 + ["Boeing787", "bridge", "shpi", "s", "船", "bridges"]
    assert strays(ingest_path(workspace, with_classes(source, *names))) == {
        "shpi": "ship",
        "s": "ship",
        "bridges": "bridge",
    }


def test_the_printed_remedy_works_as_pasted(workspace, source, configure, rsar):
    configure('[dataset]\nclasses = ["harbor", "ship"]')
    shown = rsar("ingest", with_classes(source, "Ship", "harbour"), "-w", workspace.root).stdout
    assert "class 'harbour' (1 box) is not in [dataset] classes" in shown
    configure(shown.rpartition("rsar.toml: ")[2])
    result = ingest(workspace)
    assert (result.sources[0].classes, result.strays) == ({"harbor": 1, "ship": 1}, [])


def test_a_class_mapped_to_nothing_is_accounted_for(workspace, source, configure):
    ingest_path(workspace, with_classes(source, "buoy"))
    configure('class_map = { Buoy = "" }')
    (found,) = ingest(workspace).sources
    assert (found.images, found.boxes) == (1, 0)
    assert [each.reason for each in read_set_aside(workspace)] == ["class left out"]


def test_a_class_map_key_that_matches_nothing_is_named(workspace, source, configure, rsar):
    ingest_path(workspace, with_classes(source, "ship", "ship", "buoy"))
    configure('class_map = { shp = "boat", BUOY = "", car = "vehicle" }')
    assert ingest(workspace).sources[0].notes == [
        "The class_map key 'shp' matches no class of the source. Did you mean 'ship'?",
        "The class_map key 'car' matches no class of the source. The source has 'ship', 'buoy'.",
    ]
    assert "Did you mean 'ship'?" in rsar("ingest", "-w", workspace.root).stdout
