"""`rsar clean`: copies, leaks between splits, repeated boxes, and labels on images that show nothing."""

from rsar_builder.clean.overruling import overrule
from rsar_builder.clean.stage import Cleaned, clean

__all__ = ["Cleaned", "clean", "overrule"]
