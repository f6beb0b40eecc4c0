"""The role of a process in its job. Every one is a worker."""

__all__ = ["PaddleCloudRoleMaker"]


class PaddleCloudRoleMaker:
    def __init__(self, is_collective: bool = False) -> None:
        if not is_collective:
            raise NotImplementedError(
                "Lode has no parameter servers, as its ranks share the sparse tables among them; "
                "pass is_collective=True, and start the ranks with mpirun"
            )
