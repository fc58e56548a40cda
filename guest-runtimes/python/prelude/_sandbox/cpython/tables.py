"""Turns the values of numpy and pandas into lists, dicts and scalars, losing nothing silently."""

import datetime
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

import _engine

_PLAIN = frozenset({str, int, float, bool, type(None)})
# What `value_counts` calls its result, whose index holds the values that were counted.
_COUNTS = ("count", "proportion")


def plain_data(value: object) -> object:
    """The value itself, if there is nothing of numpy's or pandas' in it."""
    return _within(value, ())


def _within(value: Any, outer: tuple[int, ...]) -> Any:
    """`outer` has the ids of the containers around the value. A cycle is left as it is."""
    if type(value) in _PLAIN or id(value) in outer:
        return value
    if isinstance(value, Mapping):
        inner = (*outer, id(value))
        members = [(_key(key), _within(item, inner)) for key, item in value.items()]
        pairs = zip(members, value.items(), strict=True)
        if all(new[0] is old[0] and new[1] is old[1] for new, old in pairs):
            return value
        if len(converted := dict(members)) < len(members):
            raise ValueError(
                "two keys are the same in JSON, so one value would be lost: rename one"
            )
        return converted
    if isinstance(value, list | tuple | set | frozenset):
        inner = (*outer, id(value))
        items = [_within(item, inner) for item in value]
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items
    return _converted(value)


def _key(key: object) -> object:
    return key if type(key) in _PLAIN or isinstance(key, tuple) else _converted(key)


def _converted(value: Any) -> Any:
    match value:
        case pd.DataFrame():
            return _records(value, keep_index=_is_labelled(value.index))
        case pd.Series():
            return _series(value)
        case np.ndarray():
            return _array(value)
        case pd.Index() | pd.api.extensions.ExtensionArray():
            return _column(value)
        case np.generic():
            return _scalar(value)
        case _ if value is pd.NaT or value is pd.NA or value is np.ma.masked:
            return None
        case pd.Timestamp():
            return value.isoformat()
        case pd.Timedelta():
            return _duration(value)
        case pd.Period() | pd.Interval() | np.dtype() | pd.api.extensions.ExtensionDtype():
            return str(value)
    return value


def _scalar(value: Any) -> Any:
    match value:
        case np.datetime64():
            return None if np.isnat(value) else _without_needless_zeros(str(value))
        case np.timedelta64():
            return None if np.isnat(value) else _duration(value)
        case np.floating():
            # By way of its shortest digits, or a `float32` of 0.1 would be 0.10000000149011612.
            return None if np.isnan(value) else float(np.format_float_scientific(value))
        case np.void() if value.dtype.names:
            return {name: _cell(value[name]) for name in value.dtype.names}
    return value.item()


def _duration(value: object) -> str:
    """pandas would write minus an hour as `P-1DT23H`, which is not ISO 8601."""
    span = pd.Timedelta(value)
    return f"{'-' if span.days < 0 else ''}{abs(span).isoformat()}"


def _without_needless_zeros(moment: str) -> str:
    whole, _, fraction = moment.partition(".")
    return moment if fraction.strip("0") else whole


def _cell(value: Any) -> Any:
    """In a table, a plain NaN too is a missing value."""
    if type(value) in _PLAIN or type(value) is Decimal:
        return None if value != value else value
    if isinstance(value, list | tuple):
        return [_cell(item) for item in value]
    if isinstance(value, dict):
        return _within({key: _cell(item) for key, item in value.items()}, ())
    if isinstance(value, datetime.date | datetime.time) and value is not pd.NaT:
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return _duration(value)
    return _within(value, ())


def _array(array: Any) -> Any:
    if array is np.ma.masked:
        return None
    if array.ndim == 0:
        return _cell(array[()])
    if isinstance(array, np.matrix):
        array = np.asarray(array)  # Its rows are matrices again.
    if array.dtype.kind in "biuU" or (array.dtype == float and not np.isnan(array).any()):
        return array.tolist()
    return [_cell(item) for item in (array.tolist() if array.dtype == float else array)]


def _column(values: Any) -> list[Any]:
    kind = values.dtype.kind if isinstance(values.dtype, np.dtype) else None
    if kind in ("b", "i", "u", "f"):
        return list(_array(values.to_numpy()))
    if kind == "M":
        moments = values.to_numpy()
        seconds = moments.astype("datetime64[s]")
        # The usual case, and far quicker than making a `Timestamp` of each.
        if np.array_equal(moments, seconds, equal_nan=True):
            texts = np.datetime_as_string(seconds).tolist()
            return [None if text == "NaT" else text for text in texts]
    return [_cell(item) for item in values.tolist()]


def _series(series: Any) -> Any:
    index = series.index
    is_a_column = series.name is not None and series.name not in _COUNTS
    is_unlabelled = isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index)))
    if (is_a_column or (is_unlabelled and series.name is None)) and not _is_labelled(index):
        return _column(series)
    if index.nlevels == 1:
        members = dict(zip(map(_label, _column(index)), _column(series), strict=True))
        if len(members) == len(series):
            return members
    return _records(
        series.to_frame("value" if series.name is None else series.name), keep_index=True
    )


def _is_labelled(index: Any) -> bool:
    """Integers without a name are row numbers. Where they could be more, their loss is reported."""
    if index.nlevels > 1 or index.name is not None:
        return True
    if len(index) and index.dtype.kind not in "iu":
        return True
    if len(index) and (index.min() != 0 or index.max() >= len(index)):
        first = ", ".join(map(str, index[:3])) + (", ..." if len(index) > 3 else "")
        _engine.write_stderr(
            f"warning: the unnamed index ({first}) was left out as row numbers: "
            "`reset_index()` keeps it, and `reset_index(drop=True)` says that it is not needed\n"
        )
    return False


def _records(frame: Any, *, keep_index: bool) -> list[dict[str, Any]]:
    labels = list(frame.columns)
    columns = [_column(column) for _, column in frame.items()]
    index = frame.index
    levels = range(index.nlevels if keep_index else 0)
    for level in levels:
        unnamed = "index" if index.nlevels == 1 else f"level_{level}"
        labels.append(unnamed if index.names[level] is None else index.names[level])
        columns.append(_column(index.get_level_values(level)))
    # The index is named last, so that a column keeps its name, and then put first.
    names, own = _distinct(_label(_cell(label)) for label in labels), len(frame.columns)
    names, columns = names[own:] + names[:own], columns[own:] + columns[:own]
    if not columns:
        return [{} for _ in index]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _label(label: object) -> str:
    if isinstance(label, list):
        return "_".join(_label(part) for part in label if part != "")
    return label if isinstance(label, str) else _engine.encode_exactly(label) or str(label)


def _distinct(names: Iterable[str]) -> list[str]:
    """A second `a` becomes `a.1`, as in `read_csv`."""
    wanted = list(names)
    reserved = set(wanted)
    given: dict[str, None] = {}
    for name in wanted:
        free, copies = name, 0
        while free in given or (copies and free in reserved):
            copies += 1
            free = f"{name}.{copies}"
        given[free] = None
    return list(given)
