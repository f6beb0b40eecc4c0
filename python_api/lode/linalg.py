"""Linear algebra, under the second names that Paddle gives it."""

from lode.tensor import norm

__all__ = ["norm"]
