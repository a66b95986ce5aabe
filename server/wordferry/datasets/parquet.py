"""Parquet, a batch at a time, so that a row group of any size takes the same memory."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from wordferry.base.errors import BadFileError, InputError, quoted
from wordferry.datasets.added import Added
from wordferry.datasets.arrow import field_of, holds_text, values_of
from wordferry.datasets.table import Row, Table, characters, places

_BATCH_ROWS, _BATCH_BYTES = 4096, 4 << 20
_GROUP_ROWS, _GROUP_BYTES = 1 << 16, 32 << 20
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"  # Spark reads only what this lists
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}


class Parquet(Table):
    def __init__(self, path: Path, columns: Sequence[str], encoding: str | None) -> None:
        self._path = path
        with self._opened() as file:
            schema = file.schema_arrow
        self.names = schema.names
        self._columns = [self.names[i] for i in places(path, self.names, columns)]
        for name in self._columns:
            if not holds_text(kind := schema.field(name).type):
                raise InputError(f"The column {quoted(name)} of {path} holds {kind}, and not text.")
        for row in self.texts():
            self.rows, self.characters = self.rows + 1, self.characters + characters(row)

    def texts(self) -> Iterator[Row]:
        for batch in self._batches(self._columns):
            yield from zip(*(values_of(batch[name]) for name in self._columns), strict=True)

    def write(self, to: Path, gzipped: bool, added: Sequence[Added], values: Iterator[Row]) -> None:
        unit = self._time_unit()
        with self._opened(unit or "ns") as file:
            schema, stored = file.schema_arrow, file.metadata
        fields = [*map(field_of, added)]
        schema = pa.schema([*schema, *fields], _with_fields(schema.metadata or {}, fields))
        codec = stored.row_group(0).column(0).compression if stored.num_row_groups else "SNAPPY"
        with pq.ParquetWriter(
            to,
            schema,
            compression=_CODECS.get(codec, codec),
            use_deprecated_int96_timestamps=bool(unit) and not _has_new_times(stored.schema),
        ) as writer:
            group: list[Any] = []
            rows = size = 0
            for batch in self._batches(None, unit or "ns"):
                new = zip(fields, zip(*islice(values, len(batch)), strict=True), strict=True)
                arrays = [*batch.columns, *(pa.array(own, field.type) for field, own in new)]
                group.append(pa.RecordBatch.from_arrays(arrays, schema=schema))
                rows, size = rows + len(batch), size + group[-1].nbytes
                if rows >= _GROUP_ROWS or size >= _GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(group))
                    group, rows, size = [], 0, 0
            if group:
                writer.write_table(pa.Table.from_batches(group))

    def _time_unit(self) -> str | None:
        """For Spark's and Hive's times. As nanoseconds, those before 1677 or after 2262 wrap."""
        with self._opened() as file:
            old = [column.path for column in file.schema if column.physical_type == "INT96"]
        if not old:
            return None
        pairs = zip(self._batches(old, "ns"), self._batches(old, "us"), strict=True)
        fits = all(fine.cast(coarse.schema, safe=False).equals(coarse) for fine, coarse in pairs)
        return "ns" if fits else "us"

    def _batches(self, columns: Sequence[str] | None, unit: str = "ns") -> Iterator[Any]:
        with self._opened(unit) as file:
            for index in range(file.num_row_groups):
                group = file.metadata.row_group(index)
                fitting = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
                rows = max(1, min(_BATCH_ROWS, fitting))
                yield from filter(len, file.iter_batches(rows, [index], columns, use_threads=False))

    @contextmanager
    def _opened(self, unit: str = "ns") -> Iterator[Any]:
        try:
            with pq.ParquetFile(
                self._path, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit=unit
            ) as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            raise BadFileError(f"{self._path} cannot be read as Parquet: {error}") from None


def _has_new_times(stored: Any) -> bool:
    """A writer gives all of a file's times the same form."""
    return any(column.logical_type.type == "TIMESTAMP" for column in stored)


def _with_fields(metadata: dict[bytes, bytes], fields: Sequence[Any]) -> dict[bytes, bytes]:
    if _SPARK_SCHEMA not in metadata:
        return metadata
    schema = json.loads(metadata[_SPARK_SCHEMA])
    schema["fields"] += [
        {"name": field.name, "type": str(field.type), "nullable": True, "metadata": {}}
        for field in fields
    ]
    return metadata | {_SPARK_SCHEMA: json.dumps(schema).encode()}
