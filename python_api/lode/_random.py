"""Making chance repeatable."""

from lode._program import seed_programs
from lode._scope import seed_scopes


def seed(seed: int) -> None:
    """Fixes the first values of the parameters made from now on, and what random ops draw."""
    seed_programs(int(seed))
    seed_scopes(int(seed))
