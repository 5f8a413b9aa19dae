"""RSAR Builder: SAR datasets with horizontal boxes in, a versioned dataset with rotated boxes out."""

__version__ = "0.1.0"
