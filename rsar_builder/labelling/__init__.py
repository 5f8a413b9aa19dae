"""Pseudo-labelling. `stage` has `train` and `label`.

Nothing is imported here, since the engines' core must load where shapely and pydantic are missing.
"""
