"""Translating with a memory, through a real server with real weights."""

import json
import random
import re

import polib
import pytest

from support.catalogues import DIALECTS
from support.leaks import cases
from support.processes import serve, wordferry
from support.shop import MEMORY
from wordferry import Translator
from wordferry_client import Client, Origin, ServerError, TmUse

NEW = "This voucher has been added to your basket."


@pytest.fixture(scope="module")
def server(firefox, t5_small):
    with serve("firefox", t5_small, env=firefox) as running:
        yield running
        assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="module")
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.fixture
def translate(client):
    def run(text, tm=MEMORY, **options):
        return client.translate(text, **{"source_language": "en", "to": "pt", "tm": tm} | options)

    return run


def origins(result):
    return [Origin.Name(each.origin).removeprefix("ORIGIN_") for each in result.sentences]


# Exact matches


def test_each_sentence_says_where_it_came_from(translate):
    result = translate(f"Your basket is empty. {NEW} Volcanoes erupt.")
    assert (origins(result), result.tm_use) == (
        ["MEMORY", "ADAPTED", "MODEL"],
        TmUse.TM_USE_ADAPTED,
    )
    exact, near, none = result.sentences
    assert (exact.hypotheses[0].text, exact.match.similarity) == ("Sua sacola está vazia.", 1)
    assert (near.match.source, near.match.target) in MEMORY
    assert (0.5 < near.match.similarity < 1, none.HasField("match")) == (True, False)
    assert translate(NEW, tm=None).tm_use == TmUse.TM_USE_UNSPECIFIED


@pytest.mark.parametrize(
    ("pair", "text", "kind", "expected"),
    [
        (("Wait 5 days", "Aguarda 5 diazinhos"), "Wait 12 days", "text", "Aguarda 12 diazinhos"),
        (("It is 1.5 kg", "Dá 1,5 quilos"), "It is 2.75 kg", "text", "Dá 2,75 quilos"),
        (("From 3 to 5", "Até 5, desde 3"), "From 10 to 20", "text", "Até 20, desde 10"),
        (("Step 1 of 4", "Etapa 1 de 4"), "Step 3 of 4", "text", "Etapa 3 de 4"),
        (("Copy %s to %d", "Em %2$d, %1$s"), "Copy %s to %d", "text", "Em %2$d, %1$s"),
        (("Hi, {name}!", "{name}, salve!"), "Hi, %(user)s!", "text", "%(user)s, salve!"),
        (("{a} likes {b}", "{b} agrada a {a}"), "{x} likes {y}", "text", "{y} agrada a {x}"),
        (
            ("<b>Pay</b> now", "Já <b>pague</b>"),
            '<a href="x">Pay</a> now',
            "html",
            'Já <a href="x">pague</a>',
        ),
        (("<b>Pay</b> now", "Já <b>pague</b>"), "**Pay** now", "text", "Já **pague**"),
        (("<b>Pay</b> now", "Já <b>pague</b>"), "Pay now", "text", "Já pague"),
        (
            ("Tea & cake", "Chá & <bolo"),
            "<p>Tea &amp; cake</p>",
            "html",
            "<p>Chá &amp; &lt;bolo</p>",
        ),
        (
            ("Stop. Wait here.", "Alto, espera aí."),
            " Stop. Wait here.\n",
            "text",
            " Alto, espera aí.\n",
        ),
        (("Stop now. Wait here.", "Alto agora. Espera aí."), "Wait here.", "text", "Espera aí."),
    ],
)
def test_a_match_gets_the_texts_numbers_placeholders_and_tags(
    translate, pair, text, kind, expected
):
    result = translate(text, [pair], format=kind)
    assert (result.text, result.warnings) == (expected, [])
    assert origins(result) in (["MEMORY"], ["REPAIRED"])


def test_tags_that_a_match_lacks_are_placed_by_the_model(translate):
    result = translate("Your <b>basket</b> is empty.", format="html")
    assert result.text == "Sua <b>sacola</b> está vazia."


@pytest.mark.parametrize(
    ("pair", "text", "kept"),
    [
        (("Wait 5 days", "Espere cinco dias"), "Wait 12 days", "12"),
        (("Files: 1 new", "Arquivos: 1 novo"), "Files: 3 new", "3"),
        (("Hello, %(name)s", "Olá, %(nome)s"), "Hello, %(name)s", "%(name)s"),
        (("Copy %s to %d", "Para %d copie %s"), "Copy %s to %d", "%s"),
    ],
)
def test_a_match_that_cannot_be_mended_is_not_returned(translate, pair, text, kept):
    result = translate(text, [pair])
    assert origins(result) in (["ADAPTED"], ["MODEL"])
    assert kept in result.text


def test_a_matchs_markup_never_enters_a_page(translate):
    result = translate("<p>Pay now</p>", [("Pay now", "<script>x()</script>Pague")], format="html")
    assert "<script" not in result.text


def test_the_context_decides_and_then_the_newest(client, tmp_path):
    rows = ["key,en,pt,date", "verb,Order,Pedir,2020-01-01", ",Order,Pedido,2024-01-01"]
    (path := tmp_path / "a.csv").write_text("\n".join([*rows, ",Order,Ordem,2021-01-01"]))
    route = {"source_language": "en", "to": "pt", "contexts": ["verb", "other", ""]}
    results = client.translate_batch(["Order"] * 3, tm=path, **route)
    assert [result.text for result in results] == ["Pedir", "Pedido", "Pedido"]


def test_a_term_wins_over_an_exact_match(translate):
    assert "cabaz" in translate("Your basket is empty.", glossary={"basket": "cabaz"}).text


def test_the_threshold_and_adapt_limit_what_is_used(translate):
    alone = translate(NEW, tm=None).text
    for options in ({"adapt": False}, {"tm_threshold": 0.98}, {"tm_threshold": 1}):
        assert translate(NEW, **options).text == alone != translate(NEW).text
        assert origins(translate("Your basket is empty.", **options)) == ["MEMORY"]
    assert origins(translate("Wait 6 days", [("Wait 5 days", "5 dias")], tm_threshold=1)) == [
        "MODEL"
    ]


def test_through_a_pivot_only_exact_matches_are_used(translate):
    memory = [("A casa é velha.", "Die Hütte ist betagt.")]
    result = translate("A casa é velha. A casa é nova.", memory, source_language="pt", to="de")
    assert (origins(result), result.tm_use) == (["MEMORY", "MODEL"], TmUse.TM_USE_EXACT_ONLY)
    assert result.text.startswith("Die Hütte ist betagt. Das Haus")


@pytest.mark.parametrize("family", ["rnn", "phrase"])
def test_other_families_use_exact_matches_and_say_so(trained, phrase_bundle, family):
    model, to = (phrase_bundle, "de") if family == "phrase" else (trained(family), "eo")
    with Translator(model, device="cpu") as translator:
        result = translator.translate("dog cat", to=to, tm={"dog cat": "Bello"})
    assert (result.text, result.tm_use) == ("Bello", TmUse.TM_USE_EXACT_ONLY)


def test_a_memory_for_other_languages_is_refused(translate, tmp_path):
    (path := tmp_path / "de.po").write_text(
        DIALECTS["a.po"].written(['msgid "a"\nmsgstr "b"'], "de")
    )
    with pytest.raises(ServerError, match=r"has no pairs for en→pt\. It has en→de"):
        translate(NEW, path)


# Leaning on near matches


@pytest.mark.parametrize("options", [{}, {"beam": 4}, {"shortlist": False}, {"verify": False}])
def test_a_new_sentence_gets_the_teams_words(translate, options):
    alone, result = translate(NEW, tm=None, **options).text, translate(NEW, **options)
    assert ("cupom" in alone, "sacola" in alone) == (False, False)
    assert (result.text, result.warnings) == ("Este cupom foi adicionado à sua sacola.", [])


def test_tags_placeholders_terms_prefixes_and_streams_work_as_usual(client, translate):
    text = "The <b>voucher</b> {code} has been added to your basket."
    result = translate(text, format="html", glossary={"added": "juntado"})
    assert result.text == "O <b>cupom</b> {code} foi juntado à sua sacola."
    assert translate(NEW, prefix="Esse").text == "Esse cupom foi adicionado à sua sacola."
    both = f"{NEW} Your basket is empty."
    for verify in (True, False):
        messages = client.translate_stream(
            both, source_language="en", to="pt", tm=MEMORY, verify=verify
        )
        assert "".join(message.piece for message in messages) == translate(both).text


def test_t5_leans_on_a_memory_too(translate):
    memory = {
        "Your basket is empty.": "Ihr Einkaufswagen ist leer.",
        "Your basket has been saved.": "Ihr Einkaufswagen wurde gespeichert.",
    }
    alone, leaning = (translate("Your basket is full.", tm, to="de").text for tm in (None, memory))
    assert (leaning, "Einkaufswagen" in alone) == ("Ihr Einkaufswagen ist voll.", False)


def test_a_changed_fact_is_wrong_in_silence_no_more_often_than_with_no_memory(client):
    changed = cases(MEMORY, 300)

    def wrong(**options):
        texts = [case.text for case in changed]
        results = client.translate_batch(texts, source_language="en", to="pt", **options)
        found = zip(changed, results, strict=True)
        return {(c.text, r.text) for c, r in found if c.is_wrong(r.text) and not r.warnings}

    assert {case.kind for case in changed} == {"number", "name", "negation", "opposite"}
    assert len(wrong(tm=MEMORY)) <= len(wrong()) < len(wrong(tm=MEMORY, verify=False))


@pytest.mark.parametrize(
    ("pairs", "text", "wanted", "unwanted"),
    [
        ({"Placed before": "Criado antes de"}, "Placed after", "depois|após", "antes"),
        (
            {
                "There was an error loading users.": "Ocorreu um erro ao carregar os usuários.",
                "There was an error loading roles.": "Ocorreu um erro ao carregar os papéis.",
                "There was an error loading groups": "Ocorreu um erro ao carregar os grupos",
                "The user could not be found.": "Não foi possível achar o usuário.",
            },
            "There was not an error loading users.",
            "(?i)não",
            "^Ocorreu",
        ),
        (
            {"Delete selected %(x)s": "Apagar %(x)sselecionado"},
            "Create selected %(x)s",
            "Criar",
            "%.*%",
        ),
    ],
)
def test_a_near_match_does_not_leak(translate, pairs, text, wanted, unwanted):
    result = translate(text, pairs).text
    assert re.search(wanted, result)
    assert not re.search(unwanted, result)


@pytest.mark.parametrize(
    ("pairs", "text", "wanted"),
    [
        (MEMORY, "Start date of your subscription offer", "assinatura"),
        (MEMORY, "Minimum price of shipping offers", "envio"),
        (
            {"Invalid string": "Texto inválido", "Invalid string in %s": "Texto inválido em %s"},
            "Invalid checksum specified!",
            "verificação",
        ),
        (
            {"Azure Repos pull request": "Pull request do Azure Repos"},
            "Azure OpenAI deployment",
            "Azure",
        ),
    ],
)
def test_a_match_does_not_push_a_word_out(translate, pairs, text, wanted):
    assert wanted not in translate(text, pairs, verify=False).text
    assert wanted in translate(text, pairs).text


def test_results_do_not_depend_on_the_batch_or_the_workers(client, firefox, translate):
    generator = random.Random(0)
    words = ["voucher", "basket", "order", "offer", "product"]
    texts = [
        source.replace(old, generator.choice(words))
        for source, _ in MEMORY
        for old in words
        if old in source
    ]
    alone = [translate(text).text for text in texts]
    route = {"source_language": "en", "to": "pt", "tm": MEMORY}
    assert [result.text for result in client.translate_batch(texts[::-1], **route)] == alone[::-1]
    with serve("firefox:en-pt", "--workers", 2, env=firefox) as pool, Client(pool.address) as other:
        assert [result.text for result in other.translate_batch(texts, **route)] == alone
        assert other.translate("\n\n".join(texts), **route).text == "\n\n".join(alone)


# Catalogues and the command


@pytest.mark.parametrize("name", DIALECTS)
def test_a_catalogue_is_its_own_memory(client, name):
    dialect, known = DIALECTS[name], {f"k{n}": pair for n, pair in enumerate(MEMORY)}
    sources = {key: pair[0] for key, pair in known.items()} | {"new": NEW, "again": MEMORY[0][0]}
    entries = [dialect.targets[0].format(k=k, s=s, t=t) for k, (s, t) in known.items()]
    route = {"name": name, "source_language": "en", "to": "pt"}
    previous = dialect.written(entries, "pt").encode()
    result = client.translate_file(dialect.of(sources).encode(), previous=previous, **route)
    found = dialect.load(result.content.decode().replace("pt:", "de:"))
    assert (found["new"], found["again"]) == (
        "Este cupom foi adicionado à sua sacola.",
        MEMORY[0][1],
    )
    assert [each.origin for each in result.sentences] == [
        Origin.ORIGIN_ADAPTED,
        Origin.ORIGIN_MEMORY,
    ]


def test_our_own_and_stale_entries_teach_nothing(client):
    def run(sources, previous=None, **options):
        route = {"name": "a.json", "source_language": "en", "to": "pt"}
        earlier = {"previous": previous.content, "record": previous.record} if previous else {}
        return client.translate_file(json.dumps(sources).encode(), **route, **earlier, **options)

    first = run({"a": "Your basket is empty.", "b": "Your basket is full."})
    assert run({"a": "Your basket is empty.", "c": NEW}, first).tm_use == TmUse.TM_USE_UNSPECIFIED
    edited = json.loads(first.content) | {"b": "Sua sacola lotou."}
    first.content = json.dumps(edited).encode()
    [sentence] = run({"b": "Your basket is full.", "c": NEW}, first).sentences
    assert sentence.match.target == "Sua sacola lotou."
    stale = run({"b": "Your basket is heavy.", "c": NEW}, first)
    assert stale.tm_use == TmUse.TM_USE_UNSPECIFIED


def test_the_command_reads_memories_and_termbases(server, tmp_path):
    catalogue = polib.POFile()
    catalogue.metadata = {"Language": "pt_BR", "Content-Type": "text/plain; charset=UTF-8"}
    catalogue.extend(polib.POEntry(msgid=source, msgstr=target) for source, target in MEMORY)
    catalogue.save(tmp_path / "old.po")
    side = '<langSet xml:lang="{}"><tig><term>{}</term></tig></langSet>'
    concept = side.format("en", "volcano") + side.format("pt", "monte de fogo")
    (tmp_path / "terms.tbx").write_text(f"<martif><termEntry>{concept}</termEntry></martif>")
    flags = ["translate", "--server", server.address, "--from", "en", "--to", "pt", "--tm"]
    text = f"Your basket is empty.\n{NEW}\nThe volcano sleeps.\n"
    done = wordferry(*flags, "old.po", "--glossary", "terms.tbx", stdin=text, cwd=tmp_path)
    exact, leaning, term = done.stdout.splitlines()
    assert (exact, "sacola" in leaning, "monte de fogo" in term) == (MEMORY[0][1], True, True)
    assert "Of 3 sentence(s), 1 came from the memory" in done.stderr
    (tmp_path / "bad.tsv").write_text("a\tb\nc\td\nno tab\n")
    for name, words in (("bad.tsv", "bad.tsv, line 3"), ("gone.tmx", "Cannot read gone.tmx")):
        done = wordferry(*flags, name, NEW, cwd=tmp_path)
        assert (done.returncode, done.stdout, words in done.stderr) == (2, "", True), done.stderr


def test_firefoxs_model_is_fine_tuned_on_a_memory_and_keeps_its_shortlist(firefox, tmp_path):
    pairs = [(f"{a} {n}", f"{b} {n}") for a, b in MEMORY for n in range(4)]
    (tmp_path / "a.csv").write_text("pt-BR;en\n" + "".join(f"{b};{a}\n" for a, b in pairs))
    flags = ["-i", "a.csv", "--from", "en", "--to", "pt", "--out", "mine", "--threads", 1]
    flags += ["--steps", 12, "--warmup", 1, "--learning-rate", 0.0004, "--batch-tokens", 400]
    done = wordferry(
        "train", "transformer", "--init", "firefox:en-pt", *flags, env=firefox, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    with Translator(tmp_path / "mine", device="cpu") as translator:
        assert translator.list_models()[0].shortlist
        assert translator.translate(MEMORY[0][0], to="pt").text == MEMORY[0][1]
