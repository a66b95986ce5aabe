"""`ColumnTranslator` in pandas, Arrow and Hugging Face datasets, and the library's long batches."""

import logging
import pickle
import subprocess
import sys

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from support.processes import environment
from wordferry import ColumnTranslator, Translator, WordferryError

CAT, GATO = "The cat sleeps.", "O gato dorme."


@pytest.fixture(scope="module")
def translator(en_pt):
    return ColumnTranslator(en_pt, column="text", to="pt", threads=1)


def test_a_column_comes_back_as_the_same_kind(translator):
    assert translator([CAT, None, float("nan"), pd.NA, ""]) == [GATO, None, None, None, ""]
    assert (translator(CAT), translator(None), translator([])) == (GATO, None, [])
    assert translator(np.array([CAT])).tolist() == [GATO]
    assert translator(pa.array([CAT, None])).equals(pa.array([GATO, None]))
    assert translator(pa.chunked_array([[None], [None]])).type == pa.string()
    for kind in ("str", "string", "object", "category", "string[pyarrow]"):
        column = pd.Series([CAT, None], [7, 7], kind, "text")
        for result in (translator(column), column.map(translator)):
            assert (result.iloc[0], pd.isna(result.iloc[1]), [*result.index]) == (
                GATO,
                True,
                [7, 7],
            )


def test_a_batch_gains_columns_and_is_not_changed(en_pt):
    translator = ColumnTranslator(en_pt, column="text", to="pt", add="error,quality", threads=1)
    columns = {"n": [1, 2], "text": [CAT, None]}
    for batch in (columns, pd.DataFrame(columns), pa.table(columns), pa.record_batch(columns)):
        result = translator(batch)
        assert type(result) is type(batch)
        assert pa.table(batch).column_names == ["n", "text"]
        first, second = pa.table(result).to_pylist()
        assert (first["text_pt"], first["text_pt_quality"] > 0.5) == (GATO, True)
        assert [*second.values()] == [2, None, None, None, None]
    assert translator({"text": 7})["text_pt_error"].startswith("NOT_TEXT")
    assert [each["text_pt"] for each in translator(iter([columns] * 2))] == [[GATO, None]] * 2


def test_a_failure_with_no_column_of_its_own_is_logged(translator, caplog):
    assert translator([7, CAT]) == [None, GATO]
    assert "1 of 2 cell(s) failed, and are null. The first: NOT_TEXT" in caplog.text


def test_a_mistake_is_named(translator, en_pt):
    with pytest.raises(WordferryError, match=r"no single column 'text'.*'body'"):
        translator({"body": [CAT]})
    with pytest.raises(WordferryError, match="'text_pt' already"):
        translator({"text": [CAT], "text_pt": ["mine"]})
    with pytest.raises(TypeError, match="beams"):
        ColumnTranslator(en_pt, to="pt", beams=4)


def test_copies_share_one_model_and_carry_their_memory(en_pt, tmp_path, caplog):
    (memory := tmp_path / "past.tsv").write_text(f"en\tpt\n{CAT}\tO bichano dorme.\n")
    packed = pickle.dumps(ColumnTranslator(en_pt, to="pt", tm=memory, max_rows=33))
    memory.unlink()
    with caplog.at_level(logging.INFO, "wordferry"):
        assert [pickle.loads(packed)(CAT) for _ in range(3)] == ["O bichano dorme."] * 3
    assert caplog.text.count("Loaded ") == 1


@pytest.mark.parametrize("processes", [None, 2])
def test_hugging_face_maps_it_even_if_the_first_batch_is_null(translator, processes):
    rows = datasets.Dataset.from_dict({"text": [None, None, CAT, None] * 2, "n": range(8)})
    mapped = rows.map(translator, batched=True, batch_size=2, num_proc=processes)
    assert mapped.to_dict() == rows.to_dict() | {"text_pt": [None, None, GATO, None] * 2}
    assert rows.select([2, 3]).map(translator)["text_pt"] == [GATO, None]


def test_workers_that_start_at_once_fetch_and_export_once(firefox, tmp_path):
    (tmp_path / "kernels").symlink_to(firefox["WORDFERRY_CACHE"] / "kernels")
    script = f"""
import logging, wordferry
logging.basicConfig(level=logging.INFO)
mirror = {str(firefox["WORDFERRY_MIRROR"])!r}
print(wordferry.ColumnTranslator("firefox", to="pt", mirror=mirror)({CAT!r}))
"""
    env, pipes = environment({"WORDFERRY_CACHE": tmp_path}), dict.fromkeys(("stdout", "stderr"), -1)
    workers = [subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) for _ in range(3)]
    printed, logs = zip(*(worker.communicate() for worker in workers), strict=True)
    assert {text.decode() for text in printed} == {f"{GATO}\n"}
    assert [b"".join(logs).count(word) for word in (b"Fetching", b"Exporting")] == [1, 1]


@pytest.mark.parametrize("workers", [1, 2])
def test_the_library_takes_a_batch_of_any_length(en_pt, workers):
    texts = [CAT if n % 1000 == 0 else str(n) for n in range(9001)]
    with Translator(en_pt, workers=workers) as translator:
        results = translator.translate_batch(texts, to="pt")
        assert [each.text for each in results] == [GATO if t == CAT else t for t in texts]
        assert [each.language for each in translator.detect_batch([CAT] * 4097)] == ["en"] * 4097
        with pytest.raises(TypeError, match="Text 1 is nan, and not a string"):
            translator.translate_batch([CAT, float("nan")], to="pt")


def test_a_translator_can_be_sent_to_a_worker(en_pt):
    with Translator(en_pt) as translator, pickle.loads(pickle.dumps(translator)) as copy:
        translator.close()
        assert copy.translate(CAT, to="pt").text == GATO
