"""Read the `input_example.json` of an MLflow model as arrays for the model's inputs.

The file has nested lists and no types. Its form tells how it was logged, and each form reaches the
inputs as it does in MLflow's own `predict`.
"""

import contextlib
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from onnxfuse.worker.failures import UnverifiableError
from onnxfuse.worker.roles import Input
from onnxfuse.worker.trial import Array, brief

SPARSE_KEYS = {"data", "indices", "indptr", "shape"}


def is_example(path: Path) -> bool:
    """No .npz starts as JSON does."""
    with path.open("rb") as file:
        return file.read(1024).lstrip().startswith((b"[", b"{"))


def read_example(path: Path, inputs: list[Input]) -> dict[str, Array]:
    try:
        return _arrays(_without_params(json.loads(path.read_bytes())), inputs)
    except (ValueError, RecursionError) as error:
        raise UnverifiableError(f"The input example cannot be read: {brief(error)}.") from error


def _without_params(example: Any) -> Any:
    has_params = isinstance(example, dict) and isinstance(example.get("params"), dict)
    return example.get("inputs") if has_params else example


def _arrays(example: Any, inputs: list[Input]) -> dict[str, Array]:
    needed = [value for value in inputs if not value.has_default]
    if isinstance(example, dict):
        if example.keys() == SPARSE_KEYS and not example.keys() <= {each.name for each in inputs}:
            raise ValueError("it is a sparse matrix")
        if _is_table(example, needed):
            return _table(example.get("columns"), example["data"], needed)
        if missing := [value.name for value in needed if value.name not in example]:
            raise ValueError(f"it lacks {missing[0]}; it holds {', '.join(example) or 'nothing'}")
        # A signature lets MLflow ignore the others.
        names = [value.name for value in inputs if value.name in example]
        return {name: _array(example[name], name) for name in names}
    if isinstance(example, list) and example and all(isinstance(row, dict) for row in example):
        columns = list(example[0])
        return _table(columns, [[row.get(name) for name in columns] for row in example], needed)
    if len(needed) != 1:
        listed = ", ".join(value.name for value in needed) or "nothing"
        raise ValueError(f"it is one array without a name, and the model takes {listed}")
    return {needed[0].name: _array(example, needed[0].name)}


def _is_table(example: dict[str, Any], needed: list[Input]) -> bool:
    """A DataFrame, unless its keys are the names of the model's inputs."""
    keys = example.keys()
    return keys in ({"data"}, {"columns", "data"}) and keys != {value.name for value in needed}


def _table(columns: Any, rows: Any, needed: list[Input]) -> dict[str, Array]:
    """A model's only input takes all columns. Each of several takes the column of its name."""
    if not isinstance(rows, list) or not rows or not all(isinstance(row, list) for row in rows):
        raise ValueError("its table has no rows")
    names = [str(name) for name in (columns if isinstance(columns, list) else range(len(rows[0])))]
    if any(len(row) != len(names) for row in rows):
        raise ValueError(f"a row of its table does not have {len(names)} columns")
    if len(needed) == 1:
        cells = [row[0] for row in rows] if len(names) == 1 else rows
        return {needed[0].name: _shaped(_array(cells, needed[0].name), needed[0])}
    if missing := [value.name for value in needed if value.name not in names]:
        raise ValueError(f"its table has no column {missing[0]}, only {', '.join(names)}")
    at = {value.name: names.index(value.name) for value in needed}
    return {
        value.name: _shaped(_array([row[at[value.name]] for row in rows], value.name), value)
        for value in needed
    }


def _shaped(array: Array, value: Input) -> Array:
    """A table's rows are flat. What does not fit stays as it is, for the usual message."""
    if value.dims and array.ndim < len(value.dims) and not value.is_sequence:
        with contextlib.suppress(ValueError):
            return array.reshape(
                len(array), *(dim if isinstance(dim, int) else -1 for dim in value.dims[1:])
            )
    return array


def _array(values: Any, name: str) -> Array:
    try:
        array = np.array(values)
    except ValueError:
        raise ValueError(f"the rows of {name} differ in length") from None
    if array.dtype != object:
        return array
    # MLflow writes NaN as null.
    filled = np.array([math.nan if each is None else each for each in array.ravel()])
    if filled.dtype.kind != "f":
        raise ValueError(f"{name} holds neither all numbers nor all texts")
    return filled.reshape(array.shape)
