"""The named parts of a result that is more than its numbers: a data frame, a masked or sparse array, an object."""

import inspect
import os
import sys
from typing import Any, Dict, Optional

Parts = Dict[str, Any]


def _pandas(value: Any) -> Optional[Parts]:
    if hasattr(value, "columns") and hasattr(value, "iloc"):
        kinds = set(value.dtypes)
        # Columns of different types would become one array of Python objects.
        data = value.to_numpy() if len(kinds) == 1 else [column.to_numpy() for _, column in value.items()]
        return {"columns": value.columns.to_numpy(), "index": value.index.to_numpy(), "data": data}
    if hasattr(value, "iloc"):
        return {"index": value.index.to_numpy(), "data": value.to_numpy()}
    return None


def _polars(value: Any) -> Optional[Parts]:
    if not hasattr(value, "get_columns"):
        return None
    return {"columns": value.columns, "data": value.get_columns()}


def _pyarrow(value: Any) -> Optional[Parts]:
    if not hasattr(value, "column_names"):
        return None
    return {"columns": value.column_names, "data": value.columns}


def _xarray(value: Any) -> Optional[Parts]:
    if not hasattr(value, "coords"):
        return None
    data = dict(value.data_vars) if hasattr(value, "data_vars") else value.values
    coords = {name: each.values for name, each in value.coords.items()}
    return {"dims": list(value.dims), "coords": coords, "data": data}


def _numpy(value: Any) -> Optional[Parts]:
    if hasattr(value, "mask") and hasattr(value, "filled"):
        return {"mask": sys.modules["numpy.ma"].getmaskarray(value), "data": value.filled(0)}
    return None


def _scipy(value: Any) -> Optional[Parts]:
    """A sparse matrix, in one form however it is stored."""
    if not hasattr(value, "tocsr"):
        return None
    rows = value.tocsr(copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    places = {"rows": rows.indptr.astype("int64"), "columns": rows.indices.astype("int64")}
    return dict(places, shape=[int(size) for size in rows.shape], data=rows.data)


LIBRARIES = {
    "pandas": _pandas,
    "polars": _polars,
    "pyarrow": _pyarrow,
    "xarray": _xarray,
    "numpy": _numpy,
    "scipy": _scipy,
}


def labelled_parts(value: Any) -> Optional[Parts]:
    """For a value that would lose its labels, its mask or its form as a plain array."""
    for kind in type(value).__mro__:
        read = LIBRARIES.get(str(kind.__module__).partition(".")[0])
        if read:
            return read(value)
    return None


def attributes(value: Any) -> Parts:
    """An object's data. A library's private attributes are left out, since a release is free to change them."""
    if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        return {}
    kind = type(value)
    names = list(getattr(value, "__dict__", ()))
    names += [name for base in kind.__mro__ for name, slot in vars(base).items() if inspect.ismemberdescriptor(slot)]
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    installed = "-packages" in file or file.startswith(os.path.dirname(os.__file__))
    hidden = "_" if installed or not file else "__"
    shown = (name for name in sorted(names) if not name.startswith(hidden))
    return {name: getattr(value, name) for name in shown if hasattr(value, name)}
