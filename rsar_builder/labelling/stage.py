"""The labelling stages, for import."""

from rsar_builder.labelling.proposing import Labelled, label
from rsar_builder.labelling.training import Trained, train

__all__ = ["Labelled", "Trained", "label", "train"]
