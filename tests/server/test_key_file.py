"""A file of keys is read as its author meant it, or refused by a message that shows no secret."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordferry.base.errors import InputError
from wordferry.serve.key_file import Grant, key_digest, read_keys
from wordferry.serve.keys import Keys

KEY, OTHER = "7f3a9c1e5b0d44e2", "b871c52e07a9f316"


@given(
    st.sampled_from([" ", "\t", ",", ";", ", ", "\xa0"]),
    st.sampled_from(["{}", '"{}"']),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n", " # ours\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", "# Keys\n", "\n", ",,\n"]),
)
def test_a_file_as_people_save_it(tmp_path_factory, separator, cell, ending, encoding, head):
    rows = [[KEY, "café", "600/min"], [OTHER, "10/s"]]
    text = head + "".join(separator.join(map(cell.format, row)) + ending for row in rows)
    (path := tmp_path_factory.getbasetemp() / "keys").write_bytes(text.encode(encoding))
    unnamed = Grant(f"key-{key_digest(OTHER)[:8]}", 10, 1)
    assert read_keys(path) == (
        {key_digest(KEY): Grant("café", 600, 60), key_digest(OTHER): unnamed},
        [],
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("key,name,rate", "at least 12"),
        ("Authorization name", "is no word"),
        ("// note", "at least 12"),
        ("//////////////// note", "does not start with a key"),
        (f"shop {OTHER}", "does not start with a key"),
        (f"shop-frontend {OTHER}", "looks like a key"),
        (f"{OTHER} {KEY}", "looks like a key"),
        (f"API_KEY={OTHER}", "does not start with a key"),
        (f"{OTHER} customer 101", "in quotes"),
        (f"{OTHER} 2 per minute", "no rate"),
        (f"{OTHER} shop 1,002/day", "no rate"),
        (f"{OTHER} shop 600", "no rate"),
        (f"{OTHER} shop 0/s", "no rate"),
        (f"{OTHER} shop 5/week", "no rate"),
        (f"{KEY} again", "earlier line"),
    ],
)
def test_a_doubtful_line_is_named_and_not_shown(tmp_path, line, cause):
    (path := tmp_path / "keys").write_text(f"{KEY} shop\n{line}\n")
    with pytest.raises(InputError, match=f"^Line 2 of .*{cause}") as refused:
        Keys(path)
    assert KEY not in str(refused.value)
    assert OTHER not in str(refused.value)
    assert [*read_keys(path)[0]] == [key_digest(KEY)]


def test_numbered_names_in_quotes_stay_apart(tmp_path):
    (path := tmp_path / "keys").write_text(f'{KEY} "customer 101"\n{OTHER} "customer 102" 2/min\n')
    assert [*read_keys(path)[0].values()] == [Grant("customer 101"), Grant("customer 102", 2, 60)]
