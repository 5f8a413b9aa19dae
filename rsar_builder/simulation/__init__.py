"""Simulated SAR scenes with known rotated boxes. Needs only numpy, scipy and OpenCV."""

from rsar_builder.simulation.scene import SimulatedScene, simulate_scene
from rsar_builder.simulation.source import SimulatedSource, write_source
from rsar_builder.simulation.targets import CLASSES

__all__ = ["CLASSES", "SimulatedScene", "SimulatedSource", "simulate_scene", "write_source"]
