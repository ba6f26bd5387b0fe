"""pandas, whose results are complete: turning them into arrays is no part of the work."""

from typing import Any

import numpy as np

from qrun.runner.backends.backend import Backend, Labelled, Library

pandas = Library("pandas")


def owns(kind: type) -> bool:
    arrays = pandas.DataFrame, pandas.Series, pandas.Index, pandas.api.extensions.ExtensionArray
    return issubclass(kind, arrays) or kind is type(pandas.NA)


def _values(result: Any) -> Any:
    """A missing value becomes None, since `pandas.NA` cannot be compared."""
    array = np.asarray(result)
    return np.where(pandas.isna(array), np.array(None), array) if array.dtype == object else array


def to_numpy(result: Any) -> Any:
    if not isinstance(result, pandas.DataFrame | pandas.Series):
        return _values(result)
    values = _values(result).view(Labelled)
    values.labels = tuple(map(_values, result.axes))
    if isinstance(result, pandas.DataFrame):
        values.columns = [_values(column).copy() for _, column in result.items()]
    return values


BACKEND = Backend("pandas", owns=owns, to_numpy=to_numpy)
