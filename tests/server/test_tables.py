"""Tables as people save them are read right, and their copies differ only by the new columns."""

import csv
import gzip
import io
import json
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordferry.base.errors import InputError
from wordferry.datasets.added import added_columns
from wordferry.datasets.shards import Shard, table_format
from wordferry.text.tables.formulas import as_text


def opened(path, columns=("text",), encoding=None):
    return Shard(path, path.name, table_format(path.name), True).open(columns, encoding)


def copied(path, change=str.upper, encoding=None):
    """The copy's path. Its new column has each text in capitals."""
    table, out = opened(path, encoding=encoding), path.with_name(f"out-{path.name}")
    values = [[change(text) if isinstance(text, str) else None] for [text] in table.texts()]
    assert len(values) == table.rows
    table.write(out, path.suffix == ".gz", added_columns(["text"], ["pt"], []), iter(values))
    return out


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize(
    ("name", "source", "copy"),
    [
        ("a.csv", "id,text\n007,a\n1.50,b", "id,text,text_pt\n007,a,A\n1.50,b,B"),
        ("a.csv", "id;text\r\n1,5;a, b\r\n", "id;text;text_pt\r\n1,5;a, b;A, B\r\n"),
        ("a.csv", "id|text\r1|a\r", "id|text|text_pt\r1|a|A\r"),
        ("a.csv", "\ufefftext\tid\na\t1\n", "\ufefftext\tid\ttext_pt\na\t1\tA\n"),
        ("a.csv", "sep=^\nid^text\n1^a\n", "sep=^\nid^text^text_pt\n1^a^A\n"),
        ("a.csv", "text\n\nid,text\n1,a\n\n,\n", "text\n\nid,text,text_pt\n1,a,A\n\n,,\n"),
        ("a.csv", '"Q1, 2026",,\nid,text,\n1,a,\n', '"Q1, 2026",,\nid,text,,text_pt\n1,a,,A\n'),
        ("a.csv", 'id, Text\n1, "a, b"\n', 'id, Text, text_pt\n1, "a, b", "A, B"\n'),
        ("a.csv", '"id","text"\n1,"a"\n2,""\n', '"id","text","text_pt"\n1,"a","A"\n2,"",""\n'),
        ("a.csv", 'text,n\n"a\r\n""b""",1\n', 'text,n,text_pt\n"a\r\n""b""",1,"A\r\n""B"""\n'),
        ("a.csv", 'n,text\n1,"a \\"b\\"."\n', 'n,text,text_pt\n1,"a \\"b\\".","A \\"B\\"."\n'),
        ("a.csv", "n,text\n1,a,,\n2\n", "n,text,text_pt\n1,a,A\n2,,\n"),
        ("a.csv", "n,text\n1,null\n2,\\N\n", "n,text,text_pt\n1,null,null\n2,\\N,\\N\n"),
        ("a.csv", "text\na, b\n", "text;text_pt\na, b;A, B\n"),
        ("a.csv", "n,text\n1,a\n2,text\n", "n,text,text_pt\n1,a,A\n2,text,TEXT\n"),
        ("a.tsv", 'n\ttext\n1\t"a" b\n', 'n\ttext\ttext_pt\n1\t"a" b\t"A" B\n'),
        ("a.tsv", 'n\ttext\n1\ta "b"\n', 'n\ttext\ttext_pt\n1\ta "b"\tA "B"\n'),
        ("a.tsv", 'n\ttext\n1\t"a\n2\tb"\n', 'n\ttext\ttext_pt\n1\t"a\t"A\n2\tb"\tB"\n'),
        ("a.csv", "", ""),
        (
            "a.jsonl",
            '\ufeff{"n":1.50,"text":"\\u00e9\u2028"} \r\n\n{ }\n{"text":null}',
            '\ufeff{"n":1.50,"text":"\\u00e9\u2028", "text_pt": "É\\u2028"} \r\n\n'
            '{ "text_pt": null}\n{"text":null, "text_pt": null}',
        ),
    ],
)
def test_a_copy_is_saved_as_its_table_is(tmp_path, name, source, copy):
    assert copied(saved(tmp_path, name, source)).read_bytes().decode() == copy


def test_unicode_and_gzip_stay_and_a_legacy_encoding_becomes_marked_utf8(tmp_path):
    source, copy = "n,text\n1,é\n", "\ufeffn,text,text_pt\n1,é,É\n"
    packed = gzip.compress(f"\ufeff{source}".encode("utf-16-be"))
    out = copied(saved(tmp_path, "a.csv.gz", packed))
    assert gzip.decompress(out.read_bytes()) == copy.encode("utf-16-be")
    old = saved(tmp_path, "a.csv", source.encode("cp1252"))
    assert copied(old, encoding="cp1252").read_bytes() == copy.encode()
    with pytest.raises(InputError, match=r"Line 2 .* --encoding"):
        opened(old)


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("a.csv", "n,text\n1,a\n2,b, c\n", "line 3: it has 3 cells, and the header has 2"),
        ("a.csv", 'n,text\n1,"a\n2,b\n', "line 2: a cell starts with a quotation mark"),
        ("a.csv", 'n,text\n1,"a" b\n', "line 2: a cell starts with a quotation mark"),
        ("a.csv", "text,text\na,b\n", "2 columns named 'text'"),
        ("a.csv", "Title\nid;body\n1;a\n", "no column 'text'. Its columns: 'id', 'body'"),
        ("a.csv", ",en,pt\n1,a,b\n2,c,d\n", "Its columns: '', 'en', 'pt'"),
        ("a.tsv", "en\tpt\na, b, c\td, e\nf\tg\n", "Its columns: 'en', 'pt'"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "line 2: it is not JSON"),
        ("a.jsonl", '[{"text": "a"}]', "line 1: it is not an object"),
        ("a.jsonl", "[" * 100_000, "line 1: it is nested too deeply"),
        ("a.jsonl", '{"body": "a"}', "no column 'text'. Its columns: 'body'"),
        ("a.jsonl", '{"text": ["a"]}', "holds no text in any row"),
        ("a.parquet", "n,text\n", "cannot be read as Parquet"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_ambiguous_is_refused_with_its_cause(tmp_path, name, source, message):
    with pytest.raises(InputError, match=message):
        opened(saved(tmp_path, name, source))


CELLS = st.text("ab é,;|\"'\\\n\r\u2028", max_size=6)


@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_python_writes_as_csv_it_reads_back_whole(tmp_path_factory, rows, separator, quoting):
    rows = [("n", "text", "more"), *rows]
    csv.writer(out := io.StringIO(), delimiter=separator, quoting=quoting).writerows(rows)
    copy = copied(saved(tmp_path_factory.getbasetemp(), "a.csv", out.getvalue()), lambda t: t[::-1])
    with copy.open(newline="") as file:
        read = [*csv.reader(file, delimiter=separator, strict=True)]
    assert read[1:] == [[*row, as_text(row[1][::-1], row[1])] for row in rows[1:]]


@given(st.lists(st.fixed_dictionaries({"text": st.text(), "}": st.lists(st.text())}), min_size=1))
def test_json_lines_keep_every_field(tmp_path_factory, rows):
    source = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    copy = copied(saved(tmp_path_factory.getbasetemp(), "a.jsonl", source)).read_bytes()
    assert [*map(json.loads, copy.splitlines())] == [
        row | {"text_pt": row["text"].upper()} for row in rows
    ]


@pytest.mark.parametrize(
    ("source", "translation", "written"),
    [
        ("equals one", "=1", "'=1"),
        ("a", " @SUM(1)", "' @SUM(1)"),
        ("a", "\t+1", "'\t+1"),
        ("- an item", "- um item", "- um item"),
        ("- an item", "-cmd|x!A0", "'-cmd|x!A0"),
        ("=A1", "=A1", "=A1"),
        ("=A1", "=A2", "'=A2"),
    ],
)
def test_a_translation_is_no_new_formula(tmp_path, source, translation, written):
    copy = copied(saved(tmp_path, "a.csv", f"n,text\n1,{source}\n"), lambda _: translation)
    assert copy.read_text().endswith(f"1,{source},{written}\n")


def test_parquet_keeps_its_types_its_codec_and_its_metadata(tmp_path):
    columns = {
        "id": pa.array([2**63 - 1, None, 3]),
        "text": pa.array(["a", None, "a"]).dictionary_encode(),
        "price": pa.array([Decimal("1.50"), None, Decimal("2.00")]),
        "at": pa.array([1, 2, None], pa.timestamp("ns", "Asia/Tokyo")),
        "nested": pa.array([{"tags": ["x"]}, None, {"tags": []}]),
        "picture": pa.array([b"\xff", b"", None], pa.large_binary()),
    }
    source = pa.table(columns, metadata={"who": "me"})
    pq.write_table(source, tmp_path / "a.parquet", compression="zstd", row_group_size=2)
    copy = pq.read_table(out := copied(tmp_path / "a.parquet"))
    assert copy.to_pydict()["text_pt"] == ["A", None, "A"]
    assert copy.drop_columns("text_pt").schema == source.schema
    assert copy.drop_columns(["text", "text_pt"]).equals(source.drop_columns("text"))
    assert copy.schema.metadata[b"who"] == b"me"
    assert pq.read_metadata(out).row_group(0).column(0).compression == "ZSTD"
    with pytest.raises(InputError, match=r"'id' of .* holds int64, and not text"):
        opened(tmp_path / "a.parquet", ["id"])


@pytest.mark.parametrize(
    "times",
    [
        pa.array([datetime(9999, 12, 31), datetime(1600, 1, 1)], pa.timestamp("us")),
        pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns")),
    ],
)
def test_the_times_of_spark_and_hive_stay(tmp_path, times):
    source = pa.table({"text": ["a", "b"], "at": times})
    old = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(source, tmp_path / "a.parquet", **old)
    out = copied(tmp_path / "a.parquet")
    assert pq.ParquetFile(out).schema.column(1).physical_type == "INT96"
    copy = pq.read_table(out, coerce_int96_timestamp_unit=times.type.unit)
    assert copy["at"].equals(source["at"])


def test_a_parquet_string_that_is_not_utf8_spoils_only_its_row(tmp_path):
    texts = pa.array([b"a", b"\xff", b"b"]).view(pa.string())
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet")
    assert [*opened(tmp_path / "a.parquet").texts()] == [("a",), (b"\xff",), ("b",)]
    assert pq.read_table(copied(tmp_path / "a.parquet"))["text_pt"].to_pylist() == ["A", None, "B"]
