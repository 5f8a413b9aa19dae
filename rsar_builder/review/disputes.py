"""Which of an object's decisions stands, and when annotators disagree."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations

from rsar_builder.geometry.overlap import paired_iou
from rsar_builder.workspace import Workspace, review_decisions
from rsar_builder.workspace.class_names import ClassNames
from rsar_builder.workspace.review_decisions import Decision, Known, Opinion


@dataclass(frozen=True)
class Dispute:
    object_id: int
    source: str
    file: str
    opinions: dict[str, str]
    """What each annotator did."""


def settle(workspace: Workspace, known: Known, withdrawn: Decision | None) -> None:
    """Lets a decision stand if the annotators agree, and none if they do not."""
    voices = read_voices(workspace, known)
    least_iou = workspace.config.review.agreement
    disputed = not all(_agree(a.opinion, b.opinion, least_iou) for a, b in combinations(voices, 2))
    # Drawing a box takes more care than accepting one.
    ranked = sorted(voices, key=lambda decision: decision.opinion.verdict != "accepted")
    standing = ranked[-1] if ranked and not disputed else None
    review_decisions.store_standing(workspace, known, standing, disputed=disputed)
    if known.added and not voices and withdrawn and withdrawn.opinion.revision == known.revision:
        review_decisions.store_retraction(workspace, known, withdrawn)


def read_voices(workspace: Workspace, known: Known) -> list[Decision]:
    """Each annotator's latest decision since the last dispute was settled, oldest first."""
    decisions = review_decisions.read_object_decisions(workspace, known)
    overruled = max((decision.overrules for decision in decisions), default=0)
    voices: list[Decision] = []
    for decision in decisions:
        if decision.id > overruled:
            voices = [*(each for each in voices if not _replaces(decision, each)), decision]
    if len(voices) > 1 and any(voice.opinion.class_name for voice in voices):
        return _with_todays_classes(workspace, known, voices)
    return voices


def read_disputes(workspace: Workspace) -> list[Dispute]:
    disputes = []
    for key, (source, file) in review_decisions.read_disputed(workspace).items():
        voices = read_voices(workspace, review_decisions.read_object(workspace, key))
        disputes.append(Dispute(key, source, file, describe(voices)))
    return disputes


def describe(voices: Iterable[Decision]) -> dict[str, str]:
    """What each annotator did."""
    deeds = defaultdict(list)
    for voice in voices:
        deeds[voice.annotator].append(_deed(voice.opinion))
    return {annotator: ", then ".join(each) for annotator, each in deeds.items()}


def _deed(opinion: Opinion) -> str:
    words = f"{opinion.verdict} it"
    if opinion.class_name is not None:
        words += f" as {opinion.class_name}"
    return f"{words} with an ambiguous heading" if opinion.ambiguous else words


def _replaces(later: Decision, earlier: Decision) -> bool:
    """A task that was waiting meanwhile still offers the model's box. Passing it is no change of mind."""
    if later.annotator != earlier.annotator:
        return False
    passed_over = later.opinion.verdict == "accepted" and later.task_key != earlier.task_key
    return not passed_over or (earlier.opinion.verdict == "accepted" and not earlier.opinion.ambiguous)


def _with_todays_classes(workspace: Workspace, known: Known, voices: list[Decision]) -> list[Decision]:
    """Two names for one class, from before and after a rename, are no disagreement."""
    names, source = ClassNames(workspace), review_decisions.read_source(workspace, known)

    def today(chosen: str | None) -> str | None:
        name = chosen and (names.now(source, chosen) or chosen)
        return None if name == names.now(source, known.class_name) else name

    return [
        replace(each, opinion=replace(each.opinion, class_name=today(each.opinion.class_name)))
        for each in voices
    ]


def _agree(first: Opinion, second: Opinion, least_iou: float) -> bool:
    if first.box is None or second.box is None:
        return first.box == second.box
    if (first.class_name, first.ambiguous) != (second.class_name, second.ambiguous):
        return False
    return first.ambiguous or bool(paired_iou(first.box, second.box)[0] >= least_iou)
