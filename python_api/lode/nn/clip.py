"""What an optimizer takes as `grad_clip`. Parameters without `need_clip` are left out."""

from lode import _core

__all__ = ["ClipGradBase", "ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue"]


class ClipGradBase:
    def _native(self) -> _core.ClipByValue | _core.ClipByNorm | _core.ClipByGlobalNorm:
        raise NotImplementedError("use ClipGradByGlobalNorm, ClipGradByNorm or ClipGradByValue")


class ClipGradByValue(ClipGradBase):
    """`min` is `-max` by default."""

    def __init__(self, max: float, min: float | None = None) -> None:
        self.max, self.min = float(max), float(-max if min is None else min)

    def _native(self) -> _core.ClipByValue:
        return _core.ClipByValue(self.min, self.max)


class ClipGradByNorm(ClipGradBase):
    """Scales down each gradient whose norm is greater."""

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = float(clip_norm)

    def _native(self) -> _core.ClipByNorm:
        return _core.ClipByNorm(self.clip_norm)


class ClipGradByGlobalNorm(ClipGradBase):
    """Scales down all gradients alike if the norm of all together is greater."""

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm = float(clip_norm)

    def _native(self) -> _core.ClipByGlobalNorm:
        return _core.ClipByGlobalNorm(self.clip_norm)
