"""Each neural family learns a reordering task, and a real server serves all three."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import sacrebleu
import torch

from support.parallel import links_of
from support.processes import serve, wordferry
from support.training import FAMILIES, UNSEEN, reversing, write_sides
from wordferry.base.sources import WEIGHTS
from wordferry_client import AlignmentMethod, Client, ServerError, WarningCode
from wordferry_export import saved

SOURCES, TARGETS = map(list, zip(*reversing()[:UNSEEN], strict=True))
each_family = pytest.mark.parametrize("model", FAMILIES)


@pytest.fixture(scope="module")
def address(trained):
    with serve(*map(trained, FAMILIES[::-1]), "--device", "cpu") as server:
        yield server.address


@pytest.fixture(scope="module")
def client(address):
    with Client(address) as client:
        yield client


def codes(result):
    return [WarningCode.Name(warning.code) for warning in result.warnings]


@each_family
@pytest.mark.parametrize("beam", [1, 4])
def test_sentences_that_training_never_saw_are_translated_right(client, model, beam):
    results = client.translate_batch(SOURCES, to="eo", model=model, beam=beam)
    assert [result.text for result in results] == TARGETS
    assert [code for result in results for code in codes(result)] == []


@each_family
def test_a_result_is_the_same_alone_and_under_load(client, model):
    texts = [*SOURCES[:12], "cat dog " * 20]

    def translate(text):
        return client.translate(text, to="eo", model=model, n_best=4).sentences

    with ThreadPoolExecutor(13) as pool:
        assert list(pool.map(translate, texts)) == list(map(translate, texts))


@each_family
def test_streams_and_prefixes_work(client, model):
    messages = client.translate_stream("cat dog sun", to="eo", model=model, beam=1)
    assert "".join(message.piece for message in messages) == "suno hundo kato"
    assert client.translate("cat dog", to="eo", model=model, prefix="luno").text.startswith("luno")


@each_family
def test_a_score_is_pytorchs(client, trained, model):
    checkpoint = saved.load(trained(model) / WEIGHTS).checkpoint
    encode = checkpoint.source_vocabulary.tokenizer().encode
    source, target = torch.tensor([[*encode("cat dog"), 2]]), torch.tensor([1, *encode("akvo"), 2])
    scores = checkpoint.model(source, source >= 0, target[None, :-1])[0].log_softmax(-1)
    expected = scores.gather(1, target[1:, None]).sum().item()
    found = client.score("cat dog", "akvo", to="eo", model=model)
    assert expected < math.log(0.01)
    assert found.log_probability == pytest.approx(expected, rel=0.05)


@each_family
def test_text_that_the_model_never_saw_is_kept(client, model):
    result = client.translate("cat {name} 🎉 dog", to="eo", model=model, glossary={"dog": "犬"})
    assert all(kept in result.text for kept in ("{name}", "🎉", "犬"))
    raw = client.translate("cat 🎉 dog", to="eo", model=model, raw=True)
    assert "WARNING_CODE_UNKNOWN_INPUT" in codes(raw)


@pytest.mark.parametrize("model", ["transformer", "attention-rnn"])
def test_attention_finds_the_reordering(client, model):
    pairs = list(zip(SOURCES, TARGETS, strict=True))
    found = client.align_batch(pairs, source_language="en", to="eo", model=model)
    right = [{(i, s.count(" ") - i) for i in range(s.count(" ") + 1)} for s in SOURCES]
    shared = sum(len(links_of(links) & gold) for links, gold in zip(found, right, strict=True))
    assert 2 * shared / (sum(len(links.links) for links in found) + sum(map(len, right))) > 0.9


def test_the_fixed_context_rnn_says_that_it_has_no_attention(client, trained, tmp_path):
    methods = {model.family: model.alignment_method for model in client.list_models()}
    attention = AlignmentMethod.ALIGNMENT_METHOD_ATTENTION
    assert methods == {"transformer": attention, "attention-rnn": attention, "rnn": 0}
    with pytest.raises(ServerError, match="fixed-context RNN: it has no attention") as refused:
        client.align("cat dog", "hundo kato", to="eo", model="rnn")
    assert refused.value.reason == "NO_ALIGNER"
    tagged = client.translate("<b>cat</b> dog", to="eo", model="rnn", format="html")
    assert (tagged.text, codes(tagged)) == ("<b>hundo</b> kato", ["WARNING_CODE_PLACEMENT_GUESSED"])
    flags = ["--model", trained("rnn"), "--to", "eo", "--plot", tmp_path / "heads.svg"]
    done = wordferry("attention", "cat dog", *flags)
    assert done.returncode == 2
    assert "no attention to plot" in done.stderr


def test_the_attention_rnn_moves_tags_and_is_plotted(client, trained, tmp_path):
    tagged = client.translate("<b>cat</b> dog", to="eo", model="attention-rnn", format="html")
    assert (tagged.text, codes(tagged)) == ("hundo <b>kato</b>", [])
    flags = ["--model", trained("attention-rnn"), "--to", "eo", "--plot", tmp_path / "heads.svg"]
    assert wordferry("attention", "cat dog", *flags).stdout == "hundo kato\n"
    drawn = (tmp_path / "heads.svg").read_text()
    assert "Cross-attention" in drawn
    assert "self-attention" not in drawn


def test_evaluate_gives_sacrebleus_scores_overall_and_by_length(address, tmp_path):
    references = [target.replace("kato", "ka\u0301to") for target in TARGETS]
    source, target = write_sides(tmp_path, [*zip(SOURCES, references, strict=True), ("", "")])
    flags = ["--source", source, "--target", target, "--to", "eo", "--server", address, "--json"]
    flags += ["--model=rnn", "--model=transformer", "--lengths=3", "--plot", tmp_path / "plot.svg"]
    done = wordferry("evaluate", *flags)
    first, second = map(json.loads, done.stdout.splitlines())
    assert (first["model"], second["model"], first["sentences"]) == ("rnn", "transformer", UNSEEN)
    for name, metric in {"bleu": sacrebleu.BLEU(), "chrf": sacrebleu.CHRF()}.items():
        assert 50 < first[name] == metric.corpus_score(TARGETS, [references]).score < 100
        assert first[f"{name}_signature"] == str(metric.get_signature())
    long = [pair for pair in zip(TARGETS, references, strict=True) if pair[0].count(" ") == 3]
    bleu = sacrebleu.corpus_bleu([t for t, _ in long], [[r for _, r in long]]).score
    short, rest = first["by_length"]
    assert (short["longest"], short["sentences"]) == (3, UNSEEN - len(long))
    assert (rest["shortest"], rest["sentences"], rest["bleu"]) == (4, len(long), bleu)
    assert "Skipped 1 pairs" in done.stderr
    assert "references are not in Unicode's NFC" in done.stderr
    assert ">transformer<" in (tmp_path / "plot.svg").read_text()


def test_evaluate_runs_a_bundle_and_scores_a_failed_line_as_empty(trained, tmp_path):
    pairs = [*zip(SOURCES, map(str.upper, TARGETS), strict=True), ("cat " * 600, "kato")]
    flags = ["--model", trained("rnn"), "--to", "eo", "--raw", "--lowercase", "--device", "cpu"]
    lines = "".join(f"{source}\t{target}\n" for source, target in pairs)
    done = wordferry("evaluate", *flags, "--output", tmp_path / "out", stdin=lines)
    expected = sacrebleu.corpus_bleu([*TARGETS, ""], [[*TARGETS, "kato"]]).score
    assert f"BLEU {expected:6.2f}  nrefs:1|case:lc" in done.stdout
    assert (tmp_path / "out").read_text().split("\n") == [*TARGETS, "", ""]
    assert done.returncode == 2
    assert "scored as empty" in done.stderr
