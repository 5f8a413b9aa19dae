"""Label quality against known rotated boxes."""

from rsar_builder.evaluation.scores import AveragePrecision, Evaluation, WorstCase, evaluate

__all__ = ["AveragePrecision", "Evaluation", "WorstCase", "evaluate"]
