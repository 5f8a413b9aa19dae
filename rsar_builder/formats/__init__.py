"""Label formats. Each converts its own conventions to and from those of `geometry.boxes`."""
