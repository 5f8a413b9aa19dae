"""DOTA text, which RSAR uses."""
