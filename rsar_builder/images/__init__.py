"""Decoding, stretching and cropping. Every stage sees an image's pixels through `scene.open_scene`."""
