"""What detectors need beyond `nn`."""

from lode.vision import ops

__all__ = ["ops"]
