"""`align`, `train aligner`, `lexicon` and `attention`, as a user runs them."""

import gzip
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

from support.parallel import pairs_file, pharaoh, toy_corpus
from support.processes import serve, wordferry
from wordferry.report.plots.output import figure

LONG = f"{'the red house . ' * 200}winter ||| {'la maison rouge . ' * 200}hiver"
# Each line, with the number of words on its two sides.
HARD = {
    "\ufeffthe house ||| la maison\r": (2, 2),
    " ||| bonjour": (0, 1),
    "hello ||| ": (1, 0),
    "": (0, 0),
    "the house|||la maison": (2, 2),
    "the house\tla maison": (2, 2),
    "10,000 houses ||| 10\u00a0000 maisons": (2, 2),
    "Peter slept early ||| पीटर जल्दी सोया": (3, 3),
    "the coffee ||| le cafe\u0301": (2, 2),
    "the\u2028house ||| la\u0085maison": (1, 1),
    LONG: (801, 801),
}


@pytest.fixture(scope="module")
def align(t5_small, labse, toy_aligner):
    with serve(t5_small, labse, toy_aligner, "--device", "cpu") as server:
        yield lambda *flags, **how: wordferry("align", "--server", server.address, *flags, **how)


def lines(done):
    assert done.returncode == 0, done.stderr
    return done.stdout.split("\n")[:-1]


def svg_texts(markup):
    root = ElementTree.fromstring(markup[markup.index("<svg") :])
    return [element.text for element in root.iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("method", ["attention", "embedding", "statistical"])
def test_hard_lines_keep_their_place_and_their_words(align, tmp_path, method):
    (path := tmp_path / "pairs.gz").write_bytes(gzip.compress("\n".join(HARD).encode()))
    flags = ["-i", path, "--method", method, "--to", "fr", "--symmetrize", "union"]
    done = wordferry("align", *flags) if method == "statistical" else align(*flags)
    for line, (sources, targets) in zip(lines(done), HARD.values(), strict=True):
        links = [tuple(map(int, link.split("-"))) for link in line.split()]
        assert bool(links) == bool(sources and targets)
        assert all(i < sources and j < targets for i, j in links)
    assert method == "statistical" or "line 11: warning: The pair is too long" in done.stderr


def test_the_last_word_past_the_window_is_linked(align):
    assert "800-800" in lines(align(LONG))[0].split()


@pytest.mark.usefixtures("labse")
def test_the_default_needs_no_server_and_no_languages(user_cache):
    done = wordferry("align", stdin="the red house ||| la maison rouge\n", env=user_cache)
    assert lines(done) == ["0-0 1-2 2-1"]
    flags = ["--method", "combined", "--from", "de", "--to", "en", "--json"]
    [result] = map(json.loads, lines(wordferry("align", "Haus ||| house", *flags, env=user_cache)))
    assert [aligner["method"][17:] for aligner in result["aligners"]] == ["ATTENTION", "EMBEDDING"]


def test_named_models_are_combined_and_an_unused_one_is_reported(t5_small, labse, toy_aligner):
    models = [flag for m in (t5_small, labse, toy_aligner) for flag in ("--model", m)]
    done = wordferry("align", "a ||| b", "--json", *models)
    [result] = map(json.loads, lines(done))
    assert [aligner["method"][17:] for aligner in result["aligners"]] == [
        "EMBEDDING",
        "STATISTICAL",
    ]
    assert "t5-small is not used" in done.stderr


def test_unspaced_text_is_trained_on_as_it_is_aligned():
    pairs = toy_corpus(300, dictionary={f"w{n}x": chr(0x20000 + n) for n in range(30)})
    text = "".join(f"{' '.join(source)} ||| {''.join(target)}\n" for source, target, _ in pairs)
    done = wordferry("align", "--method", "statistical", "--raw", "--json", stdin=text)
    found = [json.loads(line)["links"] for line in lines(done)]
    assert [{(k["source_index"], k["target_index"]) for k in links} for links in found] == [
        links for _, _, links in pairs
    ]


def test_json_has_offsets_and_a_failed_line_keeps_its_place(align):
    done = align(
        "--json", "--soft", stdin=f" a  house. ||| une maison.\n{'a ' * 5000}||| b\nc ||| c"
    )
    first, failed, last = map(json.loads, done.stdout.splitlines())
    assert (first["source"], len(first["soft_matrix"])) == ("a  house.", 4)
    assert first["links"][1]["source_span"] == {"start": 3, "end": 9}
    assert (failed["error"]["reason"], len(last["links"])) == ("INPUT_TOO_LONG", 1)
    assert (done.returncode, "line 2: error" in done.stderr) == (2, True)
    [raw] = map(json.loads, lines(align("--json", "--raw", "a house. ||| une maison.")))
    assert [word["text"] for word in raw["source_words"]] == ["a", "house", "."]


def test_gold_is_scored_on_standard_error(align, tmp_path):
    for name, text in {
        "en": "ignored\nthe red house\n",
        "fr": "ignoré\nla maison rouge\n",
        "gold": "1-1 2p3 3-3 9-9\n",
    }.items():
        (tmp_path / name).write_text(text)
    flags = ["--source", "en", "--target", "fr", "--gold", "gold"]
    done = align(*flags, "--gold-start", 2, cwd=tmp_path)
    assert lines(done) == ["0-0", "0-0 1-2 2-1"]
    assert "precision 66.67%  recall 50.00%  AER 40.00%" in done.stderr
    assert "the link 9-9 is out of range" in done.stderr
    refused = align(*flags, cwd=tmp_path)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "gold has 1 lines and the input has 2" in refused.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-i", "bad"], "no separator in line 2 of bad"),
        (["--source", "bad", "--target", "good"], "good has 1 lines and bad has 2, so line 2"),
        (["-i", "missing"], "Cannot read missing"),
        (["--source", "good"], "--source and --target go together"),
        (["-i", "good", "a ||| b"], "not both"),
        (["-i", "good", "--plot", "x.gif"], "must end in .svg, .png or .html"),
        (["-i", "good", "--plot", "x.svg", "--plot-lines", "2"], "the input has 1 lines"),
        (["-i", "good", "--method", "attention"], "needs --to"),
        (["-i", "good", "--method", "attention", "--to", "hi"], "No loaded model aligns"),
    ],
)
def test_bad_input_is_refused_before_any_output(align, tmp_path, flags, message):
    (tmp_path / "good").write_text("a ||| b\n")
    (tmp_path / "bad").write_text("a ||| b\nc d\n")
    done = align(*flags, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize("suffix", ["svg", "html"])
def test_a_plot_keeps_the_users_words_as_text(align, tmp_path, suffix):
    words = ["<script>", "$a^$", "&amp;", "]]>", "जल्दी"]
    pairs = f"first ||| premier\n{' '.join(words)} ||| -->\x01 b\n"
    lines(align("--plot", tmp_path / f"plot.{suffix}", "--plot-lines", 2, stdin=pairs))
    texts = svg_texts((tmp_path / f"plot.{suffix}").read_text())
    assert {*words, "-->�", "line 2"} <= {*texts}
    assert "first" not in texts


def test_a_png_is_drawn_with_no_missing_letters(align, tmp_path):
    done = align("Peter slept early ||| पीटर जल्दी सोया", "--plot", tmp_path / "plot.png")
    assert (len(lines(done)), "No font" in done.stderr) == (1, False)
    pixels = imread(tmp_path / "plot.png")[..., :3]
    assert np.isclose(pixels, [1, 0.647, 0], atol=0.01).all(-1).sum() > 100  # the orange links
    assert "No font here has" in align("a ||| \U000e0fff", "--plot", tmp_path / "plot.png").stderr


def test_devanagari_is_shaped(tmp_path):
    def ink(text):
        with figure(tmp_path / "text.png", "", (1, 1), [text]) as drawn:
            drawn.text(0, 0, text, size=60)
        dark = imread(tmp_path / "text.png")[..., 0] < 0.5
        return dark[np.ix_(dark.any(1), dark.any(0))]

    # Three letters fuse into one, which is far narrower than the two consonants.
    assert ink("क्ष").shape[1] < 0.75 * ink("कष").shape[1]
    # The vowel is written after its consonant and drawn before it, so its hook starts on the left.
    vowel = ink("मि")
    assert np.flatnonzero(vowel[: len(vowel) // 5].any(0))[0] < vowel.shape[1] / 4


def test_attention_is_one_picture_without_the_prompt_or_the_heads_that_are_named(
    user_cache, tmp_path
):
    def attention(*flags, text="Peter slept early."):
        return wordferry("attention", text, "--to", "de", *flags, env=user_cache)

    whole = json.loads(attention("--json", "--plot", tmp_path / "one.svg").stdout)
    [shown] = whole["maps"]
    assert (whole["translation"], shown["keys"][0]) == ("Peter schlief früh.", "▁Peter")
    assert (
        shown["keys"][np.argmax(shown["weights"][0][0][shown["queries"].index("▁früh")])]
        == "▁early"
    )
    assert {"Source token", "Target token"} <= {*svg_texts((tmp_path / "one.svg").read_text())}
    done = attention("--kind", "all", "--layer", 5, "--plot", tmp_path / "heads.svg")
    assert lines(done) == ["Peter schlief früh."]
    texts = svg_texts((tmp_path / "heads.svg").read_text())
    assert [texts.count(name) for name in ("layer 4", "layer 5", "head 7")] == [0, 3, 3]
    assert "from 0 to 7" in attention("--json", "--head", 8).stderr
    assert attention("--json", text=" ").returncode == 2


def test_statistical_with_no_model_trains_on_its_input(tmp_path):
    pairs = toy_corpus(400)
    text = pairs_file(tmp_path / "pairs", pairs).read_text()
    plain = wordferry("align", "--method", "statistical", stdin=text)
    assert lines(plain) == [pharaoh(links) for _, _, links in pairs]
    assert "too small" not in plain.stderr
    assert "HMM takes over" in plain.stderr
    assert "too small" in wordferry("align", "--method", "statistical", "a b ||| c d").stderr
    whole = wordferry("align", "--method", "statistical", "-i", tmp_path / "pairs", "--json")
    assert lines(plain) == [
        pharaoh((link["source_index"], link["target_index"]) for link in json.loads(line)["links"])
        for line in lines(whole)
    ]
    assert lines(wordferry("align", "--method", "statistical", stdin="\na |||\n")) == ["", ""]
    long = wordferry("align", "--method", "statistical", stdin=f"{'a ' * 5000}||| b\na ||| b\n")
    assert (long.returncode, long.stdout) == (2, "\n0-0\n")


def test_training_logs_its_likelihood_and_gives_the_known_lexicon(tmp_path):
    (tmp_path / "en").write_text("three rabbits\n\nrabbits of Grenoble\n")
    (tmp_path / "fr").write_text("trois lapins\nrien\nlapins de Grenoble\n")
    flags = ["--source", "en", "--target", "fr", "--from", "en", "--to", "fr", "--out", "out"]
    flags += ["--model1", 2, "--model2", 0, "--hmm", 0, "--no-null"]
    held_out = ["--dev-source", "en", "--dev-target", "fr"]
    log = wordferry("train", "aligner", *flags, *held_out, cwd=tmp_path).stderr
    first, second, _ = map(float, re.findall(r"per word (\S+) forward", log))
    assert first == pytest.approx(np.log(1 / 4), abs=1e-4)
    assert first < second
    assert "Skipped 1 pairs with an empty side" in log

    def lexicon(*options):
        return lines(wordferry("lexicon", "out", *options, cwd=tmp_path))

    assert lexicon()[0] == f"rabbits\tlapins\t{1800 / 3373:.7g}"
    assert lexicon("--direction", "reverse")[0] == f"lapins\trabbits\t{1800 / 3373:.7g}"
    assert "Pass --force" in wordferry("train", "aligner", *flags, cwd=tmp_path).stderr
    lines(wordferry("train", "aligner", *flags, "--teaching", "--force", cwd=tmp_path))
    assert "rabbits\ttrois\t0.1875" in lexicon()
    assert lexicon("--min-probability", 0.55) == [f"rabbits\tlapins\t{85 / 144:.7g}"]


@pytest.mark.parametrize(
    ("text", "message"), [("a |||\n", "no pair with words"), ("a ||| b\nc\n", "line 2")]
)
def test_a_bad_corpus_leaves_no_bundle(tmp_path, text, message):
    done = wordferry("train", "aligner", "--out", tmp_path / "out", stdin=text)
    assert (done.returncode, (tmp_path / "out").exists()) == (2, False)
    assert message in done.stderr


def test_a_server_of_aligners_alone_prints_a_call_that_works(toy_aligner):
    with serve(toy_aligner) as server:
        address = ["--server", server.address]
        assert "align --server" in server.log.read_text()
        assert lines(wordferry("align", *address, "Paris ||| Paris")) == ["0-0"]
        done = wordferry("translate", *address, "--to", "de", "a")
    assert (done.returncode, "no translation model" in done.stderr) == (2, True)
