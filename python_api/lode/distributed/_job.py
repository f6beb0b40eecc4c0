"""This process's place in its job."""

from lode import _core


def init_parallel_env() -> None:
    """Joins the job. Call it before any program runs.

    From then on every rank makes the same calls of Executor.run, static.save and static.load, and
    feeds its own share of each batch.
    """
    _core.join_job()


def is_initialized() -> bool:
    return _core.job_rank() is not None


def get_rank() -> int:
    return (_core.job_rank() or (0, 1))[0]


def get_world_size() -> int:
    return (_core.job_rank() or (0, 1))[1]
