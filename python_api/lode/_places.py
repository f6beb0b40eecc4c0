"""Places. Making one that the machine lacks raises an error that says why."""

from lode import _core


class Place:
    """Prints as `cpu`, `pinned` or `gpu:N`."""

    def __init__(self, spelling: str) -> None:
        _core.check_place(spelling)
        self._spelling = spelling

    def is_cpu_place(self) -> bool:
        return self._spelling == "cpu"

    def is_gpu_place(self) -> bool:
        return self._spelling.startswith("gpu")

    def is_cuda_pinned_place(self) -> bool:
        return self._spelling == "pinned"

    def __str__(self) -> str:
        return self._spelling

    def __repr__(self) -> str:
        return f"Place({self})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(self._spelling)


class CPUPlace(Place):
    def __init__(self) -> None:
        super().__init__("cpu")


class CUDAPinnedPlace(Place):
    def __init__(self) -> None:
        super().__init__("pinned")


class CUDAPlace(Place):
    """With no `id`, GPU 0, unless several ranks share the machine and so take its GPUs in turn."""

    def __init__(self, id: int | None = None) -> None:
        super().__init__(f"gpu:{_core.default_gpu() if id is None else id}")

    def get_device_id(self) -> int:
        return int(self._spelling.removeprefix("gpu:"))


PlaceLike = Place | str | None


def spelling_of(place: PlaceLike, default: str = "cpu") -> str:
    """Also takes Paddle's names `cuda` and `gpu_pinned`."""
    if place is None:
        return default
    return str(place).replace("gpu_pinned", "pinned").replace("cuda", "gpu")


def place_named(spelling: str) -> Place:
    if spelling.startswith("gpu:"):
        return CUDAPlace(int(spelling.removeprefix("gpu:")))
    return CPUPlace() if spelling == "cpu" else CUDAPinnedPlace()
