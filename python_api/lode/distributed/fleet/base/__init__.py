"""Where Paddle keeps the roles of a job's processes."""

from lode.distributed.fleet.base import role_maker

__all__ = ["role_maker"]
