"""Which of the dataset's classes a name stands for, however it is spelt and whenever it was chosen."""

import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property

from rsar_builder.config.dataset import tidy
from rsar_builder.workspace.folder import Workspace

LEFT_OUT = "class left out"


def plain(name: str) -> str:
    """The same for names that differ only in case or width."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def mapped(class_map: Mapping[str, str], name: str) -> str | None:
    """What a `class_map` makes of a name, if anything. A key in the name's own spelling comes first."""
    keys = [key for key in class_map if plain(key) == plain(name)]
    return tidy(class_map[max(reversed(keys), key=lambda key: tidy(key) == tidy(name))]) if keys else None


def store_class_maps(workspace: Workspace) -> None:
    """Remembers where the names that annotators are about to see come from."""
    rows = [
        (source, written, tidy(shown))
        for source, settings in workspace.config.sources.items()
        for written, shown in settings.class_map.items()
    ]
    with workspace.transaction() as database:
        database.executemany("INSERT OR REPLACE INTO shown_classes VALUES (?, ?, ?)", rows)


class ClassNames:
    """Today's names for the classes that ingest does not rename: those that people and detectors chose.

    What they chose stays stored as it was, so a rename or a merger can be taken back.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._found: dict[tuple[str, str], str] = {}

    def now(self, source: str, name: str) -> str:
        """The class of a box in `source` that was given this name, or "" if the class is left out."""
        if (source, name) not in self._found:
            self._found[source, name] = name if name in self._classes else self._follow(source, name)
        return self._found[source, name]

    def in_order(self, found: Iterable[tuple[str, str]]) -> list[str]:
        """The classes of `[dataset] classes`, then alphabetically any others of these (source, name)."""
        listed = self._workspace.config.dataset.classes
        return [*listed, *sorted({self.now(source, name) for source, name in found} - {"", *listed})]

    def _follow(self, own_source: str, name: str) -> str:
        sources = self._workspace.config.sources
        spellings = {plain(each): each for each in reversed(self._classes)}
        targets = []
        for source in sorted(sources, key=lambda each: each != own_source):
            class_map = sources[source].class_map
            rows = self._workspace.database.execute(
                "SELECT written, shown FROM shown_classes WHERE source = ? ORDER BY rowid DESC", (source,)
            )
            for written in [written for written, shown in rows if plain(shown) == plain(name)]:
                target = mapped(class_map, written)
                targets.append(spellings.get(plain(written)) if target is None else target)
            targets.append(mapped(class_map, name))
        targets.append(spellings.get(plain(name)))
        return next((target for target in targets if target is not None), name)

    @cached_property
    def _classes(self) -> list[str]:
        rows = self._workspace.database.execute(
            "SELECT DISTINCT class FROM objects o JOIN images i ON i.id = o.image_id"
            " WHERE o.present AND i.present AND added_by = 'ingest' ORDER BY class"
        )
        return [*self._workspace.config.dataset.classes, *(name for (name,) in rows)]


def counted_labels(workspace: Workspace) -> str:
    """What to count from in place of the view `labels`, which cannot tell that a chosen class is left out."""
    if all(tidy(name) for source in workspace.config.sources.values() for name in source.class_map.values()):
        return "labels"
    chosen = workspace.database.execute(
        "SELECT source, class, group_concat(id) FROM labels WHERE id IN"
        " (SELECT id FROM objects WHERE decision_id NOT NULL OR added_by != 'ingest') GROUP BY 1, 2"
    )
    names = ClassNames(workspace)
    left_out = ",".join(ids for source, name, ids in chosen.fetchall() if not names.now(source, name))
    return (
        "(SELECT split, origin, model_id, expected_iou,"
        f" coalesce(excluded, iif(id IN ({left_out}), '{LEFT_OUT}', NULL)) AS excluded FROM labels)"
    )
