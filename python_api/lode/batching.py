"""Running many requests as one batch, for a server of your own."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from lode import _core
from lode._feeds import feed_tensor
from lode._loaded import _read
from lode._places import PlaceLike, spelling_of
from lode._tensor import Tensor

__all__ = ["Batch", "Batcher"]

Request = Mapping[str, Any]


class Batch:
    """Requests that have been joined. `feeds` has a Tensor for each input."""

    def __init__(self, joined: _core.JoinedBatch) -> None:
        self._joined = joined
        self.feeds = {name: Tensor._of(feed) for name, feed in joined.feeds.items()}


class Batcher:
    """A model whose requests get, when joined, what they would get alone.

    The arguments are those of `lode.load`. Raises ValueError, with the reason, if the model's
    examples may affect each other. Any number of threads may use one at once.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        fetch: Sequence[str] = (),
        place: PlaceLike = None,
        guards: Mapping[str, str] | None = None,
        threads: int = 0,
        precision: str = "fp32",
    ) -> None:
        builder, self._scope = _read(path, None, fetch, (None, None), False)
        self._inputs = {name: builder.describe(name) for name in builder.feeds}
        self._batcher = _core.Batcher.of(builder, fetch)
        self._plan = _core.Plan.compile(
            self._batcher.builder(),
            False,
            fetch,
            spelling_of(place),
            threads,
            True,
            list((guards or {}).items()),
            False,
            (None, None, None),
            precision,
            None,
            frozen=None if _core.has_keyed_tables(builder) else self._scope,
        )

    def __call__(self, requests: Sequence[Request]) -> list[Any]:
        """Joins those that can be joined, and gives each what a `Model` would.

        A request that fails gets a ValueError in place of its result, and the others go on.
        """
        outcomes: list[Any] = [None] * len(requests)
        feeds = {}
        for i, request in enumerate(requests):
            try:
                feeds[i] = self._feeds(request)
            except ValueError as error:
                outcomes[i] = error
        ran = self._batcher.run(list(feeds.values()), self._plan, self._scope)
        for i, outcome in zip(feeds, ran, strict=True):
            outcomes[i] = ValueError(outcome) if isinstance(outcome, str) else _result(outcome)
        return outcomes

    def key(self, request: Request) -> bytes | None:
        """Requests with equal keys can be joined. One with None must run alone."""
        return self._batcher.key(self._feeds(request))

    def join(self, requests: Sequence[Request]) -> Batch:
        """Takes requests with equal keys, or any one request."""
        return Batch(self._batcher.join([self._feeds(each) for each in requests], self._plan))

    def run(self, batch: Batch) -> list[Tensor]:
        """The outputs of the whole batch."""
        return [Tensor._of(each) for each in self._plan.run(self._scope, batch._joined.feeds)]

    def split(self, batch: Batch, outputs: Sequence[Tensor]) -> list[Any]:
        """Gives each of the batch's requests what a `Model` would."""
        split = self._batcher.split(batch._joined, [output._value for output in outputs])
        return [_result(each) for each in split]

    def _feeds(self, request: Request) -> dict[str, _core.Tensor]:
        if unknown := request.keys() - self._inputs.keys():
            raise ValueError(f"the model takes {list(self._inputs)}, but got {sorted(unknown)}")
        return {name: feed_tensor(data, self._inputs[name]) for name, data in request.items()}


def _result(outputs: Sequence[_core.Tensor]) -> Any:
    results = tuple(Tensor._of(each.take()) if each.lod else each.take_numpy() for each in outputs)
    return results[0] if len(results) == 1 else results
