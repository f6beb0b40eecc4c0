"""Saving and loading the part of a program that inference needs."""

from pathlib import Path
from typing import Any

from lode import _core
from lode._arguments import explains_types
from lode._ops import as_list
from lode._program import Program, default_main_program
from lode._scope import global_scope
from lode._variable import Variable
from lode.static._executor import Executor
from lode.static._naming import Prefix, Variables, names_in, prefix_path


@explains_types
def save_inference_model(
    path_prefix: Prefix,
    feed_vars: Variables,
    fetch_vars: Variables,
    executor: Executor,
    program: Program | None = None,
    *,
    table_rows: str | None = None,
    **kwargs: Any,
) -> None:
    """Writes `.pdmodel` and `.pdiparams` files. Unlike Paddle's, they keep the guards.

    `table_rows` packs the tables' rows as "float32", "float16" or "int8", which only Lode runs.
    """
    owners = [var._program for var in as_list(fetch_vars) if isinstance(var, Variable)]
    program = program or (owners[0] if owners else default_main_program())
    feeds, fetches = names_in(feed_vars, program), names_in(fetch_vars, program)
    if not fetches:
        raise ValueError("fetch_vars is empty, but a model needs at least one output")
    model = prefix_path(path_prefix), program._builder, global_scope()._native, feeds, fetches
    if table_rows is None:
        _core.save(*model)
    else:
        _core.save_packed(*model, table_rows)


@explains_types
def load_inference_model(
    path_prefix: Prefix,
    executor: Executor,
    model_filename: str | None = None,
    params_filename: str | None = None,
) -> list[Any]:
    """Puts the weights in the global scope, and gives [program, feed names, fetch variables]."""
    path, program = Path(path_prefix), Program()
    weights = path / params_filename if params_filename else None
    program._builder = _core.load(path / (model_filename or ""), weights, global_scope()._native)
    fetches = [Variable(program, name) for name in program._builder.fetches]
    return [program, program._builder.feeds, fetches]
