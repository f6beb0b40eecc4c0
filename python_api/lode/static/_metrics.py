"""Measures of a click model that add up over its runs, in the state that Paddle gives them."""

from lode import _core, tensor
from lode._ops import layer, op
from lode._parameters import create_global_var
from lode._variable import Variable
from lode.utils import unique_name


def _state_name() -> str:
    """Trainers start a measure again by setting the variables of these names to zeros."""
    return unique_name.generate("_generated_var")


def auc(
    input: Variable,
    label: Variable,
    curve: str = "ROC",
    num_thresholds: int = 2**12 - 1,
    topk: int = 1,
    slide_steps: int = 1,
    ins_tag_weight: Variable | None = None,
) -> tuple[Variable, Variable, list[Variable]]:
    """The area under the ROC curve of all the batches so far, and of the last `slide_steps`.

    The last column of `input` is the probability of a positive label. Third come the counts of the
    positives and the negatives: those of the last batches, and then those of all.
    """
    if curve != "ROC":
        raise ValueError(f"curve is {curve!r}, but only 'ROC' is computed, in Paddle too")
    names = [_state_name() for _ in range(4)]
    weight = "" if ins_tag_weight is None else ins_tag_weight.name

    def area(steps: int, positives: str, negatives: str) -> Variable:
        return layer(
            [input, label, ins_tag_weight],
            lambda builder: _core.auc(
                builder, input.name, label.name, num_thresholds, steps, positives, negatives, weight
            ),
        )

    latest = area(slide_steps, *names[:2])
    overall = area(0, *names[2:])
    return overall, latest, [Variable(overall._program, name) for name in names]


def ctr_metric_bundle(
    input: Variable, label: Variable, ins_tag_weight: Variable | None = None
) -> tuple[Variable, ...]:
    """Six sums over all the batches so far.

    They are of the squared error, the absolute error, `input`, its sigmoid, `label`, and the number
    of examples. The first entry of `ins_tag_weight` multiplies what the fourth and last gain.
    """
    if input.shape != label.shape:
        raise ValueError(f"input has shape {input.shape} and label {label.shape}; make them equal")
    absolute, squared, scores, sigmoids, positives, examples = (
        create_global_var([1], 0, "float32", name=_state_name()) for _ in range(6)
    )
    input, label = input.detach().astype("float32"), label.astype("float32")
    error = input - label
    terms = {
        squared: error * error,
        absolute: tensor.abs(error),
        scores: input,
        sigmoids: op("sigmoid", {"X": input}),
        positives: label,
        examples: tensor.ones_like(label[:, :1] if label.ndim > 1 else label),
    }
    for total, term in terms.items():
        part = tensor.reshape(tensor.sum(term), [1])
        if ins_tag_weight is not None and (total is sigmoids or total is examples):
            part = part * tensor.flatten(ins_tag_weight)[:1].astype("float32")
        _add_to(total, part)
    return tuple(terms)


def _add_to(total: Variable, part: Variable) -> None:
    part._program._build(lambda builder: _core.add_to(builder, total.name, part.name))
