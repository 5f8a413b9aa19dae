"""What one source's ingest leaves out, and what it has to tell."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rsar_builder.errors import SourceError
from rsar_builder.ingest.names import printable
from rsar_builder.workspace.inventory import SetAside

_MOST_CHARACTERS = 400


class Refusal(NamedTuple):
    reason: str
    """A few words, the same for every case of its kind."""
    detail: str


LINK_LEAVES = Refusal("link leaves the source", "To read it, set follow_links = true for this source.")


@dataclass
class Ledger:
    source: str
    set_aside: list[SetAside] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(
        self, kind: Literal["image", "box", "file"], file: str, reason: str, detail: str, boxes: int = 0
    ) -> None:
        file, detail = (printable(text[:_MOST_CHARACTERS]) for text in (file, detail))
        self.set_aside.append(SetAside(self.source, kind, file, reason, detail, boxes))

    def note(self, sentence: str) -> None:
        self.notes.append(printable(sentence))

    def nothing_usable(self, place: object) -> SourceError:
        """The error that gives each reason once, with its first case."""
        counts = Counter(each.reason for each in self.set_aside)
        first = {each.reason: each for each in reversed(self.set_aside)}
        lines = [
            f"  {reason} ({count:,}): {first[reason].file}: {first[reason].detail}"
            for reason, count in counts.items()
        ]
        return SourceError("\n".join([f"Nothing in {place} can be used.", *lines]))


def cause_of(error: Exception) -> str:
    """An error's message, less the absolute path that the system adds to its own."""
    return f"{error.strerror}." if isinstance(error, OSError) and error.strerror else str(error)
