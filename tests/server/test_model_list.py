import gzip

import pytest

from wordferry.base.errors import InputError
from wordferry.serve.model_list import ListedModel, read_model_list

TEXT = '# News\n\n  news = v2  # since March\n/models/c#1\n"my models/a"\nlr=3\nb=x\n'


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.rstrip().encode("utf-16"),
        gzip.compress(TEXT.encode(), mtime=0),
    ],
    ids=["plain", "windows", "utf-16", "gzip"],
)
def test_folders_are_found_from_the_list(tmp_path, data):
    (tmp_path / "list").write_bytes(data)
    (tmp_path / "lr=3").mkdir()
    (tmp_path / "x").symlink_to("y")
    assert read_model_list(tmp_path / "list") == [
        ListedModel("news", tmp_path / "v2"),
        ListedModel("", tmp_path / "/models/c#1"),
        ListedModel("", tmp_path / "my models/a"),
        ListedModel("", tmp_path / "lr=3"),
        ListedModel("b", tmp_path / "y"),
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("# nothing\n", "lists no model"),
        ("a\nnews =\n", "Line 2 .* is not"),
        ("= a\n", "Line 1 .* is not"),
        ("n = a\nn = b\n", "Line 2 .* name 'n' again"),
    ],
)
def test_a_bad_line_is_named(tmp_path, text, problem):
    (tmp_path / "list").write_text(text)
    with pytest.raises(InputError, match=problem):
        read_model_list(tmp_path / "list")
