"""Modules that run inside Label Studio's own environment, with this folder on its PYTHONPATH."""
