"""The optimizers. `multi_precision` and `use_multi_tensor` have no effect."""

from collections.abc import Callable

from lode import _core
from lode._arguments import explains_types
from lode._variable import Variable
from lode.nn.clip import ClipGradBase
from lode.optimizer._base import Decay, Optimizer, Parameters, Rate, Rule


class SGD(Optimizer):
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)

    def _rule(self, parameter: Variable) -> Rule:
        return _core.Sgd()


class Momentum(Optimizer):
    @explains_types
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)
        self._momentum = _core.Momentum(momentum, bool(use_nesterov), rescale_grad)

    def _rule(self, parameter: Variable) -> Rule:
        return self._momentum


class Adagrad(Optimizer):
    _kind: Callable[[float, float], Rule] = _core.Adagrad

    @explains_types
    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)
        self._adagrad = self._kind(epsilon, initial_accumulator_value)

    def _rule(self, parameter: Variable) -> Rule:
        return self._adagrad


class RowwiseAdagrad(Adagrad):
    """Adagrad with one sum for each row of a matrix, which about halves the memory of a table."""

    _kind = _core.RowwiseAdagrad


class Ftrl(Optimizer):
    """FTRL-Proximal, whose `l1` makes weights exactly zero."""

    @explains_types
    def __init__(
        self,
        learning_rate: Rate,
        l1: float = 0.0,
        l2: float = 0.0,
        lr_power: float = -0.5,
        parameters: Parameters = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip)
        self._ftrl = _core.Ftrl(l1, l2, lr_power)

    def _rule(self, parameter: Variable) -> Rule:
        return self._ftrl


class Adam(Optimizer):
    """With `lazy_mode`, the rows of a sparse table that a step does not use stay as they are."""

    @explains_types
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)
        self._adam = _core.Adam(beta1, beta2, epsilon, bool(lazy_mode))

    def _rule(self, parameter: Variable) -> Rule:
        return self._adam


class AdamW(Adam):
    """`apply_decay_param_fun` takes a parameter's name, and `lr_ratio` the parameter."""

    @explains_types
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: float = 0.01,
        lr_ratio: Callable[[Variable], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, beta1, beta2, epsilon, parameters, None, grad_clip, lazy_mode
        )
        self._weight_decay = float(weight_decay)
        self._ratio, self._decays = lr_ratio, apply_decay_param_fun

    def _rule(self, parameter: Variable) -> Rule:
        decays = self._decays is None or self._decays(parameter.name)
        return _core.AdamW(self._adam, self._weight_decay if decays else 0.0)

    def _rate_factor(self, parameter: Variable) -> float:
        return super()._rate_factor(parameter) * (self._ratio(parameter) if self._ratio else 1.0)


class RMSProp(Optimizer):
    @explains_types
    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)
        self._rmsprop = _core.RmsProp(rho, epsilon, momentum, bool(centered))

    def _rule(self, parameter: Variable) -> Rule:
        return self._rmsprop


class Adadelta(Optimizer):
    @explains_types
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)
        self._adadelta = _core.Adadelta(rho, epsilon)

    def _rule(self, parameter: Variable) -> Rule:
        return self._adadelta


class Adamax(Optimizer):
    @explains_types
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)
        self._adamax = _core.Adamax(beta1, beta2, epsilon)

    def _rule(self, parameter: Variable) -> Rule:
        return self._adamax


class Lamb(Optimizer):
    """`exclude_from_weight_decay_fn` takes a parameter."""

    @explains_types
    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        grad_clip: ClipGradBase | None = None,
        exclude_from_weight_decay_fn: Callable[[Variable], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip)
        self._weight_decay, self._excludes = float(lamb_weight_decay), exclude_from_weight_decay_fn
        self._settings = float(beta1), float(beta2), float(epsilon), bool(always_adapt)

    def _rule(self, parameter: Variable) -> Rule:
        excluded = self._excludes is not None and self._excludes(parameter)
        return _core.Lamb(0.0 if excluded else self._weight_decay, *self._settings)
