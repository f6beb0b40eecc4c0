"""Bases for a script that turns the lines of a log into slot lines."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from numbers import Integral, Real
from typing import Any

Sample = Iterable[tuple[str, Sequence[Any]]]


class MultiSlotDataGenerator:
    """Define `generate_sample`, and call `run_from_stdin`."""

    batch_size_ = 32
    _names: list[str] | None = None

    def generate_sample(self, line: str | None) -> Callable[[], Iterable[Sample | None]]:
        """Gives a function that yields the line's examples, each as pairs of a name and values."""
        raise NotImplementedError(f"{type(self).__name__} must define generate_sample")

    def generate_batch(self, samples: list[Sample]) -> Callable[[], Iterable[Sample]]:
        """May change the examples, as many at a time as `set_batch` says."""
        return lambda: samples

    def set_batch(self, batch_size: int) -> None:
        self.batch_size_ = batch_size

    def run_from_stdin(self) -> None:
        self._print(sys.stdin)

    def run_from_memory(self) -> None:
        self._print([None])

    def _print(self, lines: Iterable[str | None]) -> None:
        made = (sample for line in lines for sample in self.generate_sample(line)())
        samples: Iterator[Sample] = (sample for sample in made if sample is not None)
        while batch := list(islice(samples, self.batch_size_)):
            sys.stdout.writelines(map(self._line_of, self.generate_batch(batch)()))

    def _line_of(self, sample: Sample) -> str:
        slots = list(sample)
        names = [name for name, _ in slots]
        if self._names is None:
            self._names = names
        elif names != self._names:
            raise ValueError(f"an example has the slots {names}, but the first had {self._names}")
        words = []
        for name, values in slots:
            words += [str(len(values)), *(self._word(name, value) for value in values)]
        return " ".join(words) + "\n"

    def _word(self, slot: str, value: Any) -> str:
        if not isinstance(value, Real):
            raise ValueError(f"slot '{slot}' has {value!r:.80}, but takes only numbers")
        return str(int(value) if isinstance(value, Integral) else float(value))


class MultiSlotStringDataGenerator(MultiSlotDataGenerator):
    """The same for values that are text already."""

    def _word(self, slot: str, value: Any) -> str:
        if not isinstance(value, str) or value.split() != [value]:
            raise ValueError(f"slot '{slot}' has {value!r:.80}, but takes words with no spaces")
        return value
