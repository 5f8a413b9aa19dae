"""Rotated boxes and windows. `boxes` defines the one convention that everything else uses."""
