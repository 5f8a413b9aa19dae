"""The whole pipeline on simulated scenes, whose truth is known."""

from rsar_builder.demo.stage import Demo, demo

__all__ = ["Demo", "demo"]
