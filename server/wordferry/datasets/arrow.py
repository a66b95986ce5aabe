"""Arrow's columns as Python's values, and the types of the columns that are added."""

from typing import Any

import pyarrow as pa

from wordferry.datasets.added import Added

_TEXT = (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def holds_text(kind: Any) -> bool:
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in _TEXT


def values_of(column: Any) -> list[object]:
    """A string that is not UTF-8 comes as its bytes, so that only its own row fails."""
    try:
        return list(column.to_pylist())
    except UnicodeDecodeError:
        return [*map(_value, column)]


def field_of(added: Added) -> Any:
    return pa.field(added.name, pa.float64() if added.field == "quality" else pa.string())


def _value(scalar: Any) -> object:
    try:
        return scalar.as_py()
    except UnicodeDecodeError as error:
        return error.object
