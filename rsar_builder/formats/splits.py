"""The split that a folder's or a file's name tells."""

import re
from collections.abc import Sequence
from functools import lru_cache

from rsar_builder.config.section import Split

SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(["train", "training", "trainval", "trainset"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "valset", "minival"], "val"),
    **dict.fromkeys(["test", "testing", "testset"], "test"),
}


@lru_cache(4096)
def words(name: str) -> frozenset[str]:
    """`trainSplit_2017` has the words train, split and 2017."""
    return frozenset(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def split_of(names: Sequence[str]) -> Split | None:
    """The split of the last name that tells one: `instances_val2017` does, and `train_test` does not."""
    for name in reversed(names):
        splits = {SPLIT_WORDS[word] for word in words(name) if word in SPLIT_WORDS}
        if splits == {"train", "val"}:
            return "train"
        if len(splits) == 1:
            return splits.pop()
    return None
