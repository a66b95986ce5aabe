"""Takes values out of the columns and batches of other libraries, and gives the same kind back.

None of those libraries is imported here unless the caller has imported it.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from wordferry.datasets.added import Added

Values = list[Any]


def is_column(given: object) -> bool:
    kinds = ("numpy.ndarray", "pandas.Series", "pyarrow.Array", "pyarrow.ChunkedArray")
    return _is(given, *kinds) or (
        isinstance(given, Sequence) and not isinstance(given, str | bytes)
    )


def column_names(given: Any) -> list[Any] | None:
    """None for what is neither a batch nor a row."""
    if _is(given, "pyarrow.Table", "pyarrow.RecordBatch"):
        return [*given.schema.names]
    return [*given] if isinstance(given, Mapping) or _is(given, "pandas.DataFrame") else None


def values_in(column: Any) -> Values:
    """With None for every kind of null. What is no column counts as one value."""
    if _is(column, "pyarrow.Array", "pyarrow.ChunkedArray"):
        from wordferry.datasets.arrow import values_of

        return values_of(column)
    return [None if _is_null(v) else v for v in (column if is_column(column) else [column])]


def column_like(given: Any, added: Added, values: Values) -> Any:
    """It has its type even if all of it is null, since batches must agree on their types."""
    if _is(given, "pyarrow.Array", "pyarrow.ChunkedArray"):
        from wordferry.datasets.arrow import field_of

        pa = sys.modules["pyarrow"]
        array = pa.array(values, field_of(added).type)
        return array if isinstance(given, pa.Array) else pa.chunked_array([array])
    if _is(given, "pandas.Series"):
        kept = given.dtype if _is(given.dtype, "pandas.StringDtype") else "string"
        kind = float if added.field == "quality" else kept
        return sys.modules["pandas"].Series(values, given.index, kind, added.name or given.name)
    if _is(given, "numpy.ndarray"):
        return sys.modules["numpy"].array(values, float if added.field == "quality" else object)
    return values if is_column(given) else values[0]


def with_columns(batch: Any, source: Sequence[str], new: Mapping[Added, Values]) -> Any:
    """A copy of the batch. `source` names the columns that were translated."""
    columns = {
        each.name: column_like(batch[source[each.column]], each, values)
        for each, values in new.items()
    }
    if _is(batch, "pandas.DataFrame"):
        return batch.assign(**columns)
    if not isinstance(batch, Mapping):
        for name, column in columns.items():
            batch = batch.append_column(name, column)
        return batch
    if not _is(batch, "datasets.formatting.formatting.LazyDict"):
        return {**batch, **columns}
    for each, values in new.items():  # Hugging Face takes a column's type from its first batch
        if isinstance(columns[each.name], list) and all(value is None for value in values):
            columns[each.name] = [*column_like(sys.modules["pyarrow"].array([]), each, values)]
    return batch | columns  # type: ignore[operator]  # which leaves its pictures undecoded


def _is_null(value: object) -> bool:
    if isinstance(value, str):
        return False
    if _is(value, "pandas.api.typing.NAType", "pandas.api.typing.NaTType"):
        return True
    return (isinstance(value, float) or _is(value, "numpy.floating")) and value != value


def _is(value: object, *kinds: str) -> bool:
    for kind in kinds:
        module, _, name = kind.rpartition(".")
        if module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ())):
            return True
    return False
