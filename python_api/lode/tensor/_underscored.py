"""The forms that Paddle runs in place when it is eager."""

from lode import _schema_tensor
from lode._in_place import underscored
from lode.tensor import _by_index, _formulas, _manipulation, _math, _reduction

__all__ = [
    "abs_", "acos_", "addmm_", "atan_", "bitwise_and_", "bitwise_not_", "bitwise_or_",
    "bitwise_xor_", "cast_", "cos_", "cumprod_", "cumsum_", "digamma_", "divide_", "equal_", "erf_",
    "expm1_", "floor_divide_", "floor_mod_", "frac_", "gcd_", "greater_equal_", "greater_than_",
    "hypot_", "index_add_", "index_fill_", "index_put_", "lcm_", "ldexp_", "less_equal_",
    "less_than_", "lgamma_", "log10_", "log2_", "log_", "logical_and_", "logical_not_",
    "logical_or_", "logit_", "masked_fill_", "mod_", "multigammaln_", "multiply_", "nan_to_num_",
    "neg_", "pow_", "remainder_", "reshape_", "scatter_", "sin_", "sinh_", "square_", "squeeze_",
    "t_", "tan_", "tanh_", "transpose_", "tril_", "triu_", "trunc_", "unsqueeze_", "where_",
]  # fmt: skip

abs_ = underscored(_schema_tensor.abs, __name__)
acos_ = underscored(_schema_tensor.acos, __name__)
addmm_ = underscored(_schema_tensor.addmm, __name__)
atan_ = underscored(_schema_tensor.atan, __name__)
bitwise_and_ = underscored(_schema_tensor.bitwise_and, __name__)
bitwise_not_ = underscored(_schema_tensor.bitwise_not, __name__)
bitwise_or_ = underscored(_schema_tensor.bitwise_or, __name__)
bitwise_xor_ = underscored(_schema_tensor.bitwise_xor, __name__)
cast_ = underscored(_math.cast, __name__)
cos_ = underscored(_schema_tensor.cos, __name__)
cumprod_ = underscored(_reduction.cumprod, __name__)
cumsum_ = underscored(_reduction.cumsum, __name__)
digamma_ = underscored(_schema_tensor.digamma, __name__)
divide_ = underscored(_schema_tensor.divide, __name__)
equal_ = underscored(_schema_tensor.equal, __name__)
erf_ = underscored(_schema_tensor.erf, __name__)
expm1_ = underscored(_schema_tensor.expm1, __name__)
floor_divide_ = underscored(_schema_tensor.floor_divide, __name__)
floor_mod_ = underscored(_schema_tensor.floor_mod, __name__)
frac_ = underscored(_formulas.frac, __name__)
gcd_ = underscored(_formulas.gcd, __name__)
greater_equal_ = underscored(_schema_tensor.greater_equal, __name__)
greater_than_ = underscored(_schema_tensor.greater_than, __name__)
hypot_ = underscored(_formulas.hypot, __name__)
index_add_ = underscored(_by_index.index_add, __name__)
index_fill_ = underscored(_by_index.index_fill, __name__)
index_put_ = underscored(_by_index.index_put, __name__)
lcm_ = underscored(_formulas.lcm, __name__)
ldexp_ = underscored(_formulas.ldexp, __name__)
less_equal_ = underscored(_schema_tensor.less_equal, __name__)
less_than_ = underscored(_schema_tensor.less_than, __name__)
lgamma_ = underscored(_schema_tensor.lgamma, __name__)
log_ = underscored(_schema_tensor.log, __name__)
log10_ = underscored(_schema_tensor.log10, __name__)
log2_ = underscored(_schema_tensor.log2, __name__)
logical_and_ = underscored(_schema_tensor.logical_and, __name__)
logical_not_ = underscored(_schema_tensor.logical_not, __name__)
logical_or_ = underscored(_schema_tensor.logical_or, __name__)
logit_ = underscored(_formulas.logit, __name__)
masked_fill_ = underscored(_math.masked_fill, __name__)
mod_ = underscored(_schema_tensor.mod, __name__)
multigammaln_ = underscored(_formulas.multigammaln, __name__)
multiply_ = underscored(_schema_tensor.multiply, __name__)
nan_to_num_ = underscored(_formulas.nan_to_num, __name__)
neg_ = underscored(_schema_tensor.neg, __name__)
pow_ = underscored(_math.pow, __name__)
remainder_ = underscored(_schema_tensor.remainder, __name__)
reshape_ = underscored(_manipulation.reshape, __name__)
scatter_ = underscored(_manipulation.scatter, __name__)
sin_ = underscored(_schema_tensor.sin, __name__)
sinh_ = underscored(_schema_tensor.sinh, __name__)
square_ = underscored(_schema_tensor.square, __name__)
squeeze_ = underscored(_manipulation.squeeze, __name__)
t_ = underscored(_manipulation.t, __name__)
tan_ = underscored(_schema_tensor.tan, __name__)
tanh_ = underscored(_schema_tensor.tanh, __name__)
transpose_ = underscored(_manipulation.transpose, __name__)
tril_ = underscored(_manipulation.tril, __name__)
triu_ = underscored(_manipulation.triu, __name__)
trunc_ = underscored(_schema_tensor.trunc, __name__)
unsqueeze_ = underscored(_manipulation.unsqueeze, __name__)
where_ = underscored(_math.where, __name__)
