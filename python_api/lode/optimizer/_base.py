"""What all optimizers do alike."""

import inspect
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, NoReturn
from weakref import WeakKeyDictionary

from lode import _core
from lode._ops import program_of
from lode._parameters import create_global_var
from lode._program import Operator, Program, program_guard
from lode._tensor import NO_EAGER
from lode._variable import Variable
from lode.nn.clip import ClipGradBase
from lode.optimizer.lr import LRScheduler
from lode.regularizer import L2Decay, WeightDecayRegularizer
from lode.static._gradients import Named, append_backward
from lode.utils import unique_name

if TYPE_CHECKING:
    from typing_extensions import Self

Rate = float | LRScheduler | Variable
Decay = float | WeightDecayRegularizer | None
Rule = (
    _core.Sgd
    | _core.Momentum
    | _core.Adagrad
    | _core.Adam
    | _core.AdamW
    | _core.RowwiseAdagrad
    | _core.Ftrl
    | _core.RmsProp
    | _core.Adadelta
    | _core.Adamax
    | _core.Lamb
)
Parameters = Iterable[Variable | str] | Iterable[dict[str, Any]] | None
Pairs = list[tuple[Variable, Variable]]


def _native_decay(decay: Decay) -> _core.Decay:
    if isinstance(decay, WeightDecayRegularizer):
        return decay._native
    if decay is not None and not isinstance(decay, Real):
        raise TypeError(f"a weight decay is a number, L1Decay or L2Decay, but got {decay!r:.80}")
    return L2Decay(float(decay or 0))._native


def _checked_rate(rate: Any) -> float:
    if not isinstance(rate, Real):
        raise TypeError(f"expected a number for the learning rate, but got {rate!r:.80}")
    if not float(rate) >= 0:
        raise ValueError(f"the learning rate is {rate}, but must not be negative")
    return float(rate)


class Optimizer:
    """`learning_rate` is a number, a scheduler, or a variable that the program computes.

    `parameters` may be groups: dicts that have "params", and any of the optimizer's own arguments.
    A group's "learning_rate" multiplies the optimizer's, and each group is clipped by itself.
    """

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, /, *args: Any, **kwargs: Any) -> "Self":
        optimizer = super().__new__(cls)
        optimizer._arguments = args, kwargs  # A group's optimizer is made from these.
        return optimizer

    def __init__(
        self,
        learning_rate: Rate,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        if not isinstance(grad_clip, ClipGradBase | None):
            raise TypeError(f"grad_clip is one of lode.nn.ClipGradBy*, but got {grad_clip!r:.80}")
        if isinstance(parameters, Variable | str):
            raise TypeError("parameters takes several variables; put this one in a list")
        self._parameters: list[Variable | str] = []
        self._group_factor = 1.0
        self._groups: dict[str, Optimizer] = {}  # By the name of a parameter.
        for item in parameters or ():
            if isinstance(item, dict):
                self._add_group(item)
            else:
                self._parameters.append(item)
        changes = isinstance(learning_rate, LRScheduler | Variable)
        self._learning_rate = learning_rate if changes else _checked_rate(learning_rate)
        self._rate_was_set = False
        self._rate_variables: WeakKeyDictionary[Program, str] = WeakKeyDictionary()
        self._decay, self._clip = _native_decay(weight_decay), grad_clip

    def get_lr(self) -> float:
        rate = self._learning_rate
        if isinstance(rate, Variable):
            raise RuntimeError(f"the program computes the learning rate; fetch '{rate.name}'")
        return rate() if isinstance(rate, LRScheduler) else rate

    def set_lr(self, value: float) -> None:
        """For every run from now on."""
        if not isinstance(self._learning_rate, float):
            raise RuntimeError("the learning rate follows a schedule, so it cannot be set")
        self._learning_rate, self._rate_was_set = _checked_rate(value), True

    def backward(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameters: Named = None,
        no_grad_set: Named = None,
        callbacks: Sequence[Any] | None = None,
    ) -> Pairs:
        """The first half of `minimize`."""
        chosen = self._parameters if parameters is None else parameters
        return append_backward(loss, chosen, no_grad_set, callbacks)

    def apply_gradients(
        self, params_grads: Iterable[tuple[Variable, Variable | None]]
    ) -> list[Operator]:
        """The second half: clips, adds the decay, and appends the updates, which it returns."""
        pairs = [(each, gradient) for each, gradient in params_grads if gradient is not None]
        if not pairs:
            return []
        program = program_of(variable for pair in pairs for variable in pair)
        rate = self._rate_in(program, pairs[0][0].dtype)
        first_op = len(program._builder.ops(0, False))
        by_group: dict[Optimizer, Pairs] = {}
        for pair in pairs:
            by_group.setdefault(self._groups.get(pair[0].name, self), []).append(pair)
        for group, own in by_group.items():
            group._append_updates(program, own, rate)
        added = program._builder.ops(0, False)[first_op:]
        return [Operator(desc) for desc in added if "ParamOut" in desc.outputs]

    def minimize(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameters: Named = None,
        no_grad_set: Named = None,
    ) -> tuple[list[Operator], Pairs]:
        """Makes each run take a step. Gives the update ops, and the parameters with gradients."""
        pairs = self.backward(loss, startup_program, parameters, no_grad_set)
        if not pairs:
            raise ValueError(
                f"the loss '{loss.name}' depends on no trainable parameter; "
                "check trainable and stop_gradient, or for a loaded program list the parameters"
            )
        with program_guard(program_of([loss]), startup_program):
            return self.apply_gradients(pairs), pairs

    def step(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError(f"call minimize once, and then each run takes a step. {NO_EAGER}")

    clear_grad = step

    def _add_group(self, group: dict[str, Any]) -> None:
        if "params" not in group:
            raise ValueError(f"a parameter group needs 'params', but has only {list(group)}")
        settings = dict(group)
        members, factor = settings.pop("params"), settings.pop("learning_rate", 1.0)
        args, kwargs = self._arguments
        given = inspect.signature(type(self).__init__).bind(self, *args, **kwargs).arguments
        del given["self"]
        own = type(self)(**{**given, **settings, "parameters": None})
        own._group_factor = _checked_rate(factor)
        for member in [members] if isinstance(members, Variable | str) else members:
            name = member if isinstance(member, str) else member.name
            if self._groups.setdefault(name, own) is not own:
                raise ValueError(f"'{name}' is in two parameter groups; leave it in one")
            self._parameters.append(member)

    def _append_updates(self, program: Program, pairs: Pairs, rate: str) -> None:
        names = [(each.name, gradient.name) for each, gradient in pairs]
        overrides = {each.name: self._override(each) for each, _ in pairs}
        clip = self._clip._native() if self._clip else None
        program._build_with_parameters(
            lambda b: _core.apply_gradients(b, names, rate, overrides, unique_name.generate, clip)
        )

    def _rule(self, parameter: Variable) -> Rule:
        raise NotImplementedError("use one of the optimizers in lode.optimizer")

    def _rate_factor(self, parameter: Variable) -> float:
        return float(parameter.optimize_attr["learning_rate"]) * self._group_factor

    def _override(self, parameter: Variable) -> _core.Override:
        own = parameter.regularizer
        decay = self._decay if own is None else _native_decay(own)
        factor = self._rate_factor(parameter)
        return _core.Override(self._rule(parameter), decay, factor, bool(parameter.need_clip))

    def _rate_in(self, program: Program, dtype: str) -> str:
        rate = self._learning_rate
        if isinstance(rate, Variable):
            if rate._program._family is not program._family:
                raise ValueError(f"the learning rate '{rate.name}' belongs to another Program")
            return rate.name
        if program not in self._rate_variables:
            name = unique_name.generate("learning_rate")
            while program.global_block().has_var(name):
                name = unique_name.generate("learning_rate")
            with program_guard(program):
                create_global_var([1], self.get_lr(), dtype, name=name)
            self._rate_variables[program], program._rates[name] = name, self._rate_to_write
            if isinstance(rate, LRScheduler):
                program.lr_scheduler = program._schedulers[name] = rate
        return self._rate_variables[program]

    def _rate_to_write(self) -> float | None:
        """A constant is left to the scope, where a checkpoint may have put another."""
        managed = self._rate_was_set or isinstance(self._learning_rate, LRScheduler)
        return self.get_lr() if managed else None
