"""What `wordferry train` reads, and what it refuses before it trains."""

import gzip

import pytest

from support.trainers import miniature
from support.training import reversing, train_arguments, write_sides
from wordferry.cli.main import main
from wordferry_export.train import run
from wordferry_export.train.store import Store

PAIRS = [(source, f"{target} ĉ") for source, target in reversing(40)]


class PreparedError(Exception):
    pass


@pytest.fixture(autouse=True)
def untrained(monkeypatch):
    """A command ends when it is ready to train."""

    def stop(*_):
        raise PreparedError

    monkeypatch.setattr(run, "Trainer", stop)
    with miniature():
        yield


def tokens(out, *flags):
    with pytest.raises(PreparedError):
        main(["train", "rnn", "--from", "en", "--to", "eo", *map(str, ("--out", out, *flags))])
    return Store(out).training.read_bytes()


@pytest.mark.parametrize(
    ("line", "encode"),
    [
        ("{} ||| {}\n", str.encode),
        ("{}\t{}\r\n", lambda text: text.encode("utf-8-sig")),
        ("{}\t{}\n\n", lambda text: gzip.compress(text.encode())),
        ("{} ||| {}\r\n", lambda text: text.encode("utf-16")),
    ],
)
def test_every_form_of_a_corpus_gives_the_same_tokens(tmp_path, line, encode):
    source, target = write_sides(tmp_path, PAIRS)
    (tmp_path / "pairs").write_bytes(encode("".join(line.format(*pair) for pair in PAIRS)))
    clean = tokens(tmp_path / "clean", "--source", source, "--target", target)
    assert tokens(tmp_path / "other", "-i", tmp_path / "pairs") == clean


@pytest.fixture
def refusal(tmp_path, caplog, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def refuse(*flags):
        arguments = train_arguments("rnn", tmp_path, *flags)
        before = {*tmp_path.rglob("*")}
        assert main([*map(str, arguments)]) == 2
        assert {*tmp_path.rglob("*")} == before
        return caplog.text

    return refuse


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target", "short"], "short has 2 lines and "),
        (["--source", "short"], "corpus.eo has 1,950"),
        (["--dev-source", "short", "--dev-target", "corpus.eo"], "short has 2 lines and "),
        (["--source", "missing"], "missing"),
        (["--source", "blank", "--target", "short"], "no pair with text on both sides"),
        (["--source", "short", "--target", "short"], "only one source sentence"),
        (["--dev-source", "blank", "--dev-target", "short"], "development files have no pair"),
        (["--dev-source", "short"], "--dev-source and --dev-target go together"),
        (["--max-length", 2], "Every training pair has more than 2 tokens"),
        (["--to", ""], "--from and --to are required"),
        (["--init", "x", "--preset", "big"], "leave out --preset"),
        (["--init", "bad.safetensors"], "bad.safetensors is damaged"),
        (["--prompt", "x"], "--prompt is for fine-tuning"),
        (["--out", "short/model"], "Cannot write"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing_behind(tmp_path, refusal, flags, message):
    for name, text in {"short": "cat\ncat\n", "blank": "\n \n", "bad.safetensors": "x"}.items():
        (tmp_path / name).write_text(text)
    assert message in refusal(*flags)


@pytest.mark.parametrize(
    ("path", "flags", "message"),
    [
        ("rnn/manifest.json", [], "--force"),
        ("rnn/notes.txt", ["--force"], "is not a bundle"),
        ("rnn.training/notes.txt", ["--force"], "is not a training's folder"),
    ],
)
def test_an_existing_folder_is_not_overwritten(tmp_path, refusal, path, flags, message):
    (tmp_path / path).parent.mkdir()
    (tmp_path / path).write_text('{"format_version": 1}')
    assert message in refusal(*flags)


def test_two_trainings_do_not_share_a_folder(tmp_path, refusal):
    with Store(tmp_path / "rnn").claimed():
        assert "Another training is running" in refusal()


def test_init_names_a_model_that_it_cannot_use(refusal, checkpoint_of, bundle_of, toy_aligner):
    assert "`wordferry train transformer`" in refusal("--init", checkpoint_of("t5"), "--to", "de")
    assert "holds graphs, and no weights" in refusal("--init", bundle_of("t5").folder)
    assert "family statistical, which cannot be fine-tuned" in refusal("--init", toy_aligner)
