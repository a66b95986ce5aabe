"""`wordferry translate` on documents, markup, glossary files and very long lines."""

import gzip
import os
import pty
import subprocess
import termios

import pytest

from support.processes import COMMAND, environment, serve, wordferry


@pytest.fixture(scope="module")
def arguments(t5_small):
    with serve(t5_small, "--device", "cpu") as server:
        yield ["translate", "--server", server.address, "--to", "de"]


@pytest.fixture
def translate(arguments):
    return lambda *more, **how: wordferry(*arguments, *more, **how)


def test_progress_shows_on_a_terminal_and_not_in_the_output(arguments, tmp_path):
    (tmp_path / "in.txt").write_text("Water\n" * 3)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [*COMMAND, *arguments, "-i", tmp_path / "in.txt"]
    output = subprocess.check_output(command, stderr=terminal, env=environment())
    os.close(terminal)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        assert b"%|" in shown.read(4096)
    assert output == b"Wasser\n" * 3


def test_a_document_keeps_its_line_endings(translate):
    done = translate("--document", stdin="The sun is hot.\r\n\r\n  The night is cold.")
    assert done.stdout == "Die Sonne ist heiß.\r\n\r\n  Die Nacht ist kalt."


def test_a_page_declares_the_encoding_that_it_is_printed_in(translate):
    page = '<meta charset="windows-1252">\n<p>The sun\nis <b>hot</b>.</p>\n'.encode("cp1252")
    done = translate("--document", "--format", "html", "--encoding", "cp1252", stdin=page)
    assert done.stdout == '<meta charset="UTF-8">\n<p>Die Sonne\nist <b>heiß</b>.</p>\n'


def test_a_whole_page_needs_no_flag_to_keep_its_script(translate):
    page = "<!DOCTYPE html>\n<script>\nlet house = 'red';\n</script>\n<p>{}</p>\n"
    assert translate("--format", "html", stdin=page.format("Water")).stdout == page.format("Wasser")


def test_a_line_of_bad_markup_is_kept_and_reported(translate):
    done = translate("--format", "xml", stdin="<g>Water</g>\nA & B\n")
    assert (done.returncode, done.stdout) == (2, "<g>Wasser</g>\nA & B\n")
    assert "line 2: error: The text is not well-formed XML at line 1, column 4" in done.stderr


def test_a_glossary_from_a_spreadsheet_is_used(translate, tmp_path):
    table = "English;German;Note\r\n;;\r\ndoctor;Mediziner;formal\r\n"
    (tmp_path / "terms.csv").write_bytes(table.encode("utf-16"))
    done = translate("--glossary", tmp_path / "terms.csv", "The doctor is here.")
    assert (done.stdout, done.stderr) == ("Der Mediziner ist hier.\n", "")


def test_a_bad_glossary_stops_the_run_before_any_work(translate, tmp_path):
    (tmp_path / "terms.tsv").write_text("doctor\tMediziner\ncar\n")
    done = translate("--glossary", tmp_path / "terms.tsv", stdin="Water\n")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Line 2 of" in done.stderr


def test_a_line_larger_than_a_request_stays_one_line(translate, tmp_path):
    filler = "1234567890" * 6 + " "
    line = "The sun is hot. " + filler * 80_000 + "\tThe night is cold."
    (tmp_path / "in.gz").write_bytes(gzip.compress(f"{line}\nWater".encode()))
    done = translate("-i", tmp_path / "in.gz")
    first, second = done.stdout.splitlines()
    assert (done.returncode, second) == (0, "Wasser")
    assert first.split(filler * 80_000) == ["Die Sonne ist heiß. ", "\tDie Nacht ist kalt."]


def test_a_bad_byte_is_found_before_anything_is_translated(translate, tmp_path):
    (tmp_path / "in.txt").write_bytes(b"Water\n" * 5000 + b"caf\xe9\n")
    done = translate("-i", tmp_path / "in.txt")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Line 5,001" in done.stderr
    assert "--encoding cp1252" in done.stderr


FRAGMENT = "<!-- a -->\n<div>\n<script>\nlet house = 'red';\n</script>\n<p>{}</p>\n</div>\n"


@pytest.mark.parametrize("text_format", ["html", "xml"])
def test_markup_is_one_document_in_a_file_and_from_an_open_element_in_a_pipe(
    translate, tmp_path, text_format
):
    (tmp_path / "in").write_text(text := FRAGMENT.format("Water"))
    assert translate("--format", text_format, "-i", tmp_path / "in").stdout == FRAGMENT.format(
        "Wasser"
    )
    assert translate("--format", text_format, stdin=text).stdout == FRAGMENT.format("Wasser")


def test_a_file_of_segments_can_go_line_by_line(translate, tmp_path):
    (tmp_path / "in").write_text("<g>Water</g>\n<g>Water\n")
    done = translate("--format", "xml", "--lines", "-i", tmp_path / "in")
    assert (done.returncode, done.stdout) == (2, "<g>Wasser</g>\n<g>Water\n")


def test_a_glossarys_columns_follow_the_source_that_the_server_reads(translate, tmp_path):
    (tmp_path / "terms.csv").write_text("fr,de\nmédecin,Mediziner\n")
    done = translate("--glossary", tmp_path / "terms.csv", "The doctor is here.")
    assert (done.returncode, done.stdout) == (2, "")
    assert "has no column for en" in done.stderr
