"""Labels, capitals, numbers and terms keep their form, with real models in both directions."""

import json
import random
import re

import polib
import pytest

from support.firefox import publish
from support.invariants import broken
from support.processes import serve
from support.results import codes
from wordferry_client import Client, ServerError, slice_text

PAIRS = [("en", "pt"), ("en", "de"), ("pt", "en"), ("pt", "de")]
LABELS = {
    "en": "Logout|Timeout|Checkout|Phone|Save|Unknown plugin|Delete the order|Last name|Upload",
    "pt": "Fechar|Cancelar|Salvar|Excluir o pedido|Senha|Informações do produto|Próxima página",
}
FRAMES = ["{}", "{}:", "{}?", "{}...", "{} »", "{} (%(cart.count)d)", "{} ``a.b``", "{}: {{name}}"]
NOTE = "Thanks for the long message about the new office. I will answer when I am back at work."
AVISO = "A reunião foi adiada para sexta-feira."


@pytest.fixture(scope="module")
def client(firefox, t5_small):
    with serve("firefox", t5_small, env=firefox) as server, Client(server.address) as client:
        yield client


def file(client, name, text, to="pt"):
    return client.translate_file(
        text.encode(), name=name, source_language="en", to=to
    ).content.decode()


@pytest.mark.parametrize(
    ("source", "to", "text", "right"),
    [
        ("pt", "en", "O estádio recebeu 55 mil pessoas.", r".* 55,000 people\."),
        ("pt", "de", "O museu recebeu 30 mil visitantes.", r".* 30[. ]000 Besucher.*"),
        ("pt", "en", "O banco perdeu 7 mil milhões de euros.", r".*\b7 billion.*"),
        ("pt", "en", "O bebê nasceu com 3,450 kg.", r".* 3\.450 kg\."),
        ("pt", "de", "O bebê nasceu com 3,450 kg.", r".* 3,450 kg .*"),
        ("en", "pt", "The rate is 0.125.", r".* 0,125\."),
        ("en", "pt", "Python 3.11 is needed.", r".*Python 3\.11 .*"),
        ("pt", "en", "Às 14h temos uma reunião.", r"At 2 p\.m\..*"),
        ("pt", "en", "Você NÃO deve abrir a porta.", r"You \w+ NOT open the door\."),
        ("pt", "en", "SAÍDA DE EMERGÊNCIA", "EMERGENCY EXIT"),
        ("en", "pt", "Logout", r"[A-Z]\w+"),
        ("pt", "en", "Fechar", "Close"),
        ("pt", "en", "cancelar", "cancel"),
        ("pt", "en", "modo binário", "binary mode"),
        ("pt", "en", "brasileiro", "Brazilian"),
        ("en", "de", "quantity", "Menge"),
        ("en", "pt", "Phone", "Telefone"),
        ("en", "pt", "Wed", "Qua"),
        ("en", "de", "Wed", "Mi"),
        ("en", "pt", "Wed:", "Qua:"),
        ("en", "pt", "Oct", "Out"),
        ("en", "pt", "Sun", "Sol"),
        ("pt", "en", "Dez", "Ten"),
        ("pt", "en", "Página não encontrada", r"(The p|P)age not found"),
        ("pt", "en", "E-mail", "E-?mail"),
        ("pt", "en", "Padrão: UTF-8", r"\w+: UTF-8"),
        ("pt", "en", "Nova", "New"),
        ("en", "pt", "'%s' has been added to your basket", "'%s' foi adicionado .*"),
        ("pt", "en", '"%s" não é um status válido', '"%s" is not a valid status'),
        ("en", "fr", "If the cache cannot be written, every start compiles.", "Si .* ne peut .*"),
        ("en", "pt", "Mount Rushmore", "Monte Rushmore"),
        ("en", "pt", "Search Apple Podcasts", r"Pesquis\w+ .*Apple.*"),
        ("en", "pt", "Every 2 hours", "A cada 2 horas"),
        ("en", "pt", "Gingerbread", "Pão de gengibre"),
        ("en", "pt", "Disabled menu item", "Item de menu desativado"),
        ("pt", "en", "Texto de boas-vindas", "Welcome text"),
        ("pt", "en", "Máquina de lavar roupas", "Washing [Mm]achine"),
        ("pt", "en", "(##) ###-#### - Digite um número.", r"\(##\) ###-#### - Enter a number\."),
        ("pt", "de", "Sr.", "Herr"),
        ("pt", "en", "Socorro!", "Help!"),
        ("en", "de", "Sorry.", r"Entschuldig.*"),
        ("en", "pt", "Unknown plugin", "Plugin desconhecido"),
        ("en", "pt", "Delete 3 item(s)", r"\w+ 3 ite[mns(\w)]+"),
        ("en", "pt", "I was going to...", r"Eu (ia|estava)[\w ]*\.\.\."),
        ("en", "de", "I was going to...", r"Ich [\w ]+\.\.\."),
        ("en", "pt", "Review #%(review.id)s", r"\w+ #%\(review\.id\)s"),
        ("en", "pt", "slice of *s* from *i* to *j*", r"fatia de \*s\* de \*i\* a \*j\*"),
        ("en", "pt", "Use ``a`` to start and ``b`` to stop.", "Use ``a`` para .* e ``b`` para .*"),
        ("en", "pt", "Enter it as YYYY-MM-DD please.", ".* como YYYY-MM-DD.*"),
        ("en", "pt", "Accept the @:terms first.", r"Aceit\w+ .*@:terms.*"),
    ],
)  # fmt: skip
def test_a_string_of_a_program_comes_out_right(client, source, to, text, right):
    result = client.translate(text, source_language=source, to=to)
    assert re.fullmatch(right, result.text), result.text
    assert not codes(result)


@pytest.mark.parametrize(("source", "to"), PAIRS)
def test_no_invariant_breaks_in_silence(client, source, to):
    texts = [frame.format(label) for label in LABELS[source].split("|") for frame in FRAMES]
    texts = random.Random(0).sample(texts, 48)
    results = client.translate_batch(texts, source_language=source, to=to)
    silent = [(t, r.text) for t, r in zip(texts, results, strict=True) if not r.warnings]
    assert [(*pair, broken(*pair)) for pair in silent if broken(*pair)] == []
    assert len(silent) > 40


@pytest.mark.parametrize(
    ("to", "text", "meaning", "code"),
    [
        ("de", "Rude staff and dirty rooms.", "schmutzig", "WITHHELD"),
        ("de", "The room was dirty and the staff were rude.", "unhöflich", "NEGATION_UNSURE"),
        ("pt", "%d downloaded episodes deleted.", "exclu|apag|elimin", "WORD_MISSING"),
    ],
)
def test_a_lost_or_reversed_meaning_is_repaired_or_named(client, to, text, meaning, code):
    assert not re.search(
        meaning, client.translate(text, to=to, source_language="en", raw=True).text
    )
    result = client.translate(text, source_language="en", to=to)
    assert re.search(meaning, result.text) or code in codes(result)


@pytest.mark.parametrize(
    ("text", "terms", "right", "warned"),
    [
        ("Number of vouchers", {"voucher": "cupom"}, "Número de cupons", False),
        ("Orders", {"order": "pedido"}, "Pedidos", False),
        ("Order", {"order": "pedido"}, "Pedido", False),
        ("Orders", {"order": "pedido", "orders": "compra"}, "Compra", False),
        ("Leave a review.", {"review": "avaliação"}, ".* uma avaliação.", False),
        ("Please review the changes.", {"review": "avaliação"}, ".*avaliação.*", True),
        ("You can change it now.", {"change": "alteração"}, ".*alteração.*", True),
        ("Click on the following link:", {"link": "hiperligação"}, ".* hiperligação:", False),
        ("He ordered a book.", {"order": "pedido"}, "(?!.*pedido).*", False),
    ],
)
def test_a_term_has_its_plural_and_is_named_where_it_does_not_fit(
    client, text, terms, right, warned
):
    result = client.translate(text, source_language="en", to="pt", glossary=terms)
    assert re.fullmatch(right, result.text), result.text
    assert codes(result) == ({"TERM_UNSURE"} if warned else set())


def test_a_calendar_is_from_cldr_and_a_pattern_is_no_prose(client):
    patterns = {"long": "MMMM Do, YYYY", "day": "EEEE", "hour": "h a"}
    source = {"short": ["Sun", "Mon", "Tue", "Wed"], "month_5": "May", "star": "Sun", **patterns}
    assert json.loads(file(client, "en.json", json.dumps(source))) == {
        "short": ["Dom", "Seg", "Ter", "Qua"],
        "month_5": "Maio",
        "star": "Sol",
        **patterns,
    }


def test_a_plural_form_that_also_serves_zero_keeps_its_number(client):
    source = '#, c-format\nmsgid "One file was deleted."\nmsgid_plural "%d files were deleted."\n'
    [entry] = polib.pofile(file(client, "a.pot", f'{source}msgstr[0] ""\nmsgstr[1] ""\n', "pt-BR"))
    assert entry.msgstr_plural[0].startswith("%d arquivo foi")


def xliff(client, source, to="pt"):
    unit = f'<trans-unit id="a"><source>{source}</source></trans-unit>'
    text = f'<xliff version="1.2"><file source-language="en"><body>{unit}</body></file></xliff>'
    return re.search("<target[^>]*>(.*)</target>", file(client, "a.xlf", text, to))[1]


def test_an_icu_plural_with_tags_keeps_its_number(client):
    count = '<x id="INTERPOLATION"/>'
    target = xliff(client, f"{{VAR_PLURAL, plural, one {{One book}} other {{{count} books}}}}")
    assert f"one {{{count} livro}}" in target
    assert f"other {{{count} livros}}" in target


@pytest.mark.parametrize("to", ["pt", "de"])
def test_angulars_marks_open_before_they_close(client, to):
    start, close = '<x id="START_LINK"/>', '<x id="CLOSE_LINK"/>'
    target = xliff(client, f"Buy the {start}red{close} car.", to)
    assert re.search(f"{start}(vermelho|rote){close}", target)


def test_cues_that_an_ellipsis_joins_are_one_sentence(client):
    times = "1\n00:00:01,000 --> 00:00:02,900\n", "\n\n2\n00:00:03,000 --> 00:00:04,900\n"
    film = file(client, "a.srt", f"{times[0]}We wanted to...{times[1]}...buy a bigger house.\n")
    assert re.fullmatch(rf"{times[0]}.*[qQ]uer.*\.\.\.{times[1]}\.\.\..*casa maior\.\n", film)


def test_a_short_text_is_taken_for_the_language_on_offer_and_plain_spanish_is_not(client):
    assert (
        "library"
        in client.translate(
            "A biblioteca fecha cedo no sábado.", source_language="auto", to="en"
        ).text
    )
    with pytest.raises(ServerError, match="seems to be in es"):
        client.translate(
            "Los niños están jugando en el jardín de la escuela.", source_language="auto", to="en"
        )


@pytest.mark.parametrize(
    ("frame", "text_format"), [("{}\n\n{}\n\n{}", "text"), ("<p>{}</p><p>{}</p><p>{}</p>", "html")]
)
@pytest.mark.parametrize("to", ["en", "pt", "de"])
def test_each_paragraph_is_detected_for_itself(client, frame, text_format, to):
    options = {"to": to, "source_language": "auto", "format": text_format}
    note, aviso = (client.translate(text, **options).text for text in (NOTE, AVISO))
    text = frame.format(NOTE, AVISO, NOTE)
    result = client.translate(text, **options, align=True)
    assert result.text == frame.format(note, aviso, note)
    assert "".join(each.piece for each in client.translate_stream(text, **options)) == result.text
    for sentence in result.sentences:
        assert slice_text(result.text, sentence.target_span) == sentence.hypotheses[0].text
    linked = {
        (slice_text(text, link.source_span), slice_text(result.text, link.target_span))
        for link in result.alignment.links
    }
    assert {"en": ("reunião", "meeting"), "pt": ("message", "mensagem"), "de": ("office", "Büro")}[
        to
    ] in linked


def test_mozillas_serbo_croatian_model_serves_each_of_its_languages(firefox, tmp_path):
    """The files are those of Portuguese, so the text is too; one is in Serbian's letters."""
    publish(tmp_path / "mirror", firefox["WORDFERRY_MIRROR"].parent / "pten", "hbs", "en")
    env = {"WORDFERRY_MIRROR": tmp_path / "mirror", "WORDFERRY_CACHE": tmp_path / "cache"}
    with serve("firefox", env=firefox | env) as server, Client(server.address) as client:
        for tag in ("bs", "hr", "sr", "sr-Latn", "sr-Cyrl", "hr-HR"):
            assert (
                client.translate("Bom dia.", source_language=tag, to="en").text == "Good morning."
            )
        assert client.translate("Бом диа.", source_language="sr", to="en").text == "Good morning."
        with pytest.raises(ServerError, match="sl"):
            client.translate("Bom dia.", source_language="sl", to="en")


def test_a_century_in_roman_numerals_keeps_its_value(client):
    result = client.translate("The town was established in the 18th century.", to="pt")
    assert ("século XVIII" in result.text, codes(result)) == (True, set())
