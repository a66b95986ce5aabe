"""Each kind of text that a model loses by itself, through the library with t5-small."""

import re

import pytest
from pyicumessageformat import Parser

from support.processes import serve
from support.results import codes
from wordferry import Translator
from wordferry_client import Client, FinishReason, slice_text


@pytest.fixture(scope="module")
def client(t5_small):
    with Translator(t5_small, device="cpu") as translator:
        yield translator


@pytest.mark.parametrize(
    "text", ["---", "3.14 + 2", "\n\n", "🎉🎉", "{name}", "https://a.example/b", "A."]
)
def test_text_with_no_words_comes_back_unchanged(client, text):
    result = client.translate(text, to="de")
    assert (result.text, len(result.sentences), len(result.warnings)) == (text, 0, 0)


def test_a_document_keeps_its_layout_and_lists_its_sentences(client):
    text = "\tThe sun is hot.  The night is cold.\r\n\r\n - Thank you!\n\u00a0\n"
    result = client.translate(text, to="de")
    assert (
        result.text == "\tDie Sonne ist heiß.  Die Nacht ist kalt.\r\n\r\n - Vielen Dank!\n\u00a0\n"
    )
    assert [
        (slice_text(text, s.source_span), slice_text(result.text, s.target_span))
        for s in result.sentences
    ] == [
        ("The sun is hot.", "Die Sonne ist heiß."),
        ("The night is cold.", "Die Nacht ist kalt."),
        ("Thank you!", "Vielen Dank!"),
    ]


def test_a_wrapped_line_is_translated_with_the_rest_of_its_sentence(german):
    text = "The children of our small village have already\n    read the new book."
    wrapped = german(text)
    assert wrapped.count("\n    ") == 1
    assert wrapped.split() == german(" ".join(text.split())).split()


def test_abbreviations_and_decimals_do_not_end_a_sentence(client):
    text = "Prof. Miller bought 2.5 kg of rice at St. Mary's. It was cheap."
    spans = [s.source_span for s in client.translate(text, to="de").sentences]
    assert [slice_text(text, span) for span in spans] == [text[:-14], "It was cheap."]


@pytest.mark.parametrize(
    ("text", "kept", "translated"),
    [
        ("The team 👨‍👩‍👧 is very happy today 🇧🇷.", ["👨‍👩‍👧", "🇧🇷"], "heute"),
        ("Mr Wałęsa and Mrs Muñoz visited Győr.", ["Wałęsa", "Muñoz", "Győr"], "besuch"),
        ("The word नमस्ते is a greeting.", ["नमस्ते"], "Wort"),
        ("The file has \0 and \x1b at the end.", ["\0", "\x1b"], "Datei"),
        ("The room has 20 m² and costs ₹900.", ["m²", "₹900"], "kostet"),
        ("See (http://a.example/x_(y)?q#z) for help.", ["(http://a.example/x_(y)?q#z)"], "Hilfe"),
        ("Send the form to jo.ann+tax@example.org.", ["jo.ann+tax@example.org"], "Formular"),
        ("%1$s gave the book to %2$s.", ["%1$s", "%2$s"], "Buch"),
        ("Dear {{user}}, your order ${id} is ready.", ["{{user}}", "${id}"], "Bestellung"),
        ("Dear [[user]], $(name) has $2 books.", ["[[user]]", "$(name)", "$2"], "Bücher"),
        ("The model writes <unk> and </s> too often.", ["<unk>", "</s>"], "oft"),
        ("The token <extra_id_0> is not a word.", ["<extra_id_0>"], "Wort"),
        ("The oldHouse has a SmallGarden today.", ["oldHouse", "SmallGarden"], "heute"),
        ("Open C:\\temp\\a.txt or ~/doc/b.md today.", ["C:\\temp\\a.txt", "~/doc/b.md"], "heute"),
    ],
)  # fmt: skip
def test_what_the_model_should_not_write_is_carried_over_once(german, text, kept, translated):
    output = german(text)
    assert [output.count(part) for part in kept] == [1] * len(kept)
    assert translated in output


def test_a_placeholder_moves_with_the_grammar(german):
    assert german("I have read {title}.") == "Ich habe {title} gelesen."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I have **read** the *new* book.", "Ich habe das *neue* Buch **gelesen**."),
        ("I have read [the book](books/new).", "Ich habe [das Buch](books/new) gelesen."),
        ("The sun is hot.[1][2] Thank you.", "Die Sonne ist heiß.[1][2] Vielen Dank."),
        ("| Price | Water |", "| Preis | Wasser |"),
        ("red|green|blue", "rot|grün|blau"),
        ("Water\n```sh\nopen the door\n```\n", "Wasser\n```sh\nopen the door\n```\n"),
        ("It\\'s a red house.", "Es ist ein rotes Haus."),
    ],
)
def test_symbols_that_people_type_stay_with_their_words(german, text, expected):
    assert german(text) == expected


def test_escaped_quotes_come_back_escaped(client):
    assert client.translate("It\\'s an island.", to="fr").text == "C\\'est une île."


def test_placeholders_without_a_number_keep_their_order(german):
    output = german("Yesterday %s deleted %d files from %s.")
    assert re.findall("%.", output) == ["%s", "%d", "%s"]


def test_the_ends_of_a_template_block_keep_their_order(client):
    text = client.translate("I have {% if a %} read {% endif %} the book.", to="de").text
    assert re.findall("{%.*?%}", text) == ["{% if a %}", "{% endif %}"]


def test_an_icu_message_keeps_its_syntax_and_has_its_branches_translated(german):
    message = "You have {n, plural, =0 {no books} one {# new book} other {# new books}} at home."
    before, plural, _ = Parser().parse(german(message))
    assert (before, plural["name"], plural["type"]) == ("Sie haben ", "n", "plural")
    assert list(plural["options"]) == ["=0", "one", "other"]
    assert plural["options"]["other"][0]["type"] == "number"
    assert plural["options"]["other"][1] == " neue Bücher"


@pytest.mark.parametrize(
    ("text", "to", "word"),
    [
        ("Austria is a small country.", "de", "Österreich"),
        ("The doctors are tired.", "de", "Ärzte"),
        ("Changes are not allowed.", "de", "Änderungen"),
        ("At noon, the shop is closed.", "fr", "À midi"),
        ("At Christmas we eat.", "fr", "À No"),
    ],
)
def test_letters_that_the_model_cannot_write_are_restored(client, text, to, word):
    assert word not in client.translate(text, to=to, raw=True).text
    assert word in client.translate(text, to=to).text


def test_a_prefix_may_have_letters_that_the_model_cannot_write(german):
    assert german("Open the door.", prefix="Öffne die") == "Öffne die Tür."


def test_a_guessed_character_is_a_warning(client):
    result = client.translate("See section 5 of the law.", to="de")
    assert (result.text, codes(result)) == ("Siehe § 5 des Gesetzes.", {"UNKNOWN_OUTPUT"})


def test_capitals_are_translated_as_words(german):
    assert (
        german("THE SHOP IS CLOSED ON SUNDAY.") == german("The shop is closed on sunday.").upper()
    )


@pytest.mark.parametrize("frame", ['"{}"', "“{}”", "({})", '"{}', '{}"'])
def test_quotes_around_a_sentence_stay_and_do_not_change_it(german, frame):
    assert german(frame.format("Go home.")) == frame.format(german("Go home."))


def test_a_quotation_that_the_model_leaves_open_is_closed(german):
    assert german('He said: "This is mine."').count('"') == 2


def test_a_sentence_past_the_window_goes_in_clauses(client):
    clauses = [f"the farmer sold {number} sheep in the morning" for number in range(100, 170)]
    result = client.translate(", ".join(clauses) + ".", to="de", beam=1)
    assert "SENTENCE_SPLIT" in codes(result)
    assert len(result.sentences) > 1
    lost = {str(n) for n in range(100, 170)} - set(re.findall(r"\d+", result.text))
    assert len(lost) < 5
    assert all(any(n in warning.message for warning in result.warnings) for n in lost)


def test_a_loop_is_stopped(client):
    text = "la " * 12
    raw, stopped, retried = (
        client.translate(text, to="de", beam=1, **options)
        for options in ({"raw": True}, {"verify": False}, {})
    )
    assert raw.finish_reason == FinishReason.FINISH_REASON_LENGTH_LIMIT
    assert stopped.finish_reason == FinishReason.FINISH_REASON_REPETITION
    assert "REPETITION" in codes(stopped)
    assert len(stopped.text) < 1.5 * len(text)
    assert retried.text == text


@pytest.mark.parametrize(
    ("prefix", "code"),
    [
        ("Die Stadt hat neue Häuser für ihre Familien gebaut.", "NUMBER_MISSING"),
        ("Es sind 350.", "TOO_SHORT"),
        ("The city has built 350 new houses for its families.", "UNTRANSLATED"),
    ],
)
def test_a_suspect_sentence_is_named_by_its_spans(client, prefix, code):
    first = "The city has built 350 new houses for its families."
    result = client.translate(f"{first} Thank you.", to="de", prefix=f"{prefix} Danke")
    [warning] = result.warnings
    assert codes(result) == {code}
    assert slice_text(f"{first} Thank you.", warning.source_span) == first
    assert slice_text(result.text, warning.target_span) == prefix


def test_a_sentence_in_another_script_comes_back_with_a_warning(client):
    result = client.translate("Thank you. Где вокзал?", to="de")
    assert (result.text, codes(result)) == ("Vielen Dank. Где вокзал?", {"UNTRANSLATED"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She has <b>bought</b> a <i>car</i>.", "Sie hat ein <i>Auto</i> <b>gekauft</b>."),
        ("The <!-- a --> house is red.", "Das <!-- a --> Haus ist rot."),
        ('<p>Water <a href="x', '<p>Wasser <a href="x'),
        ("The <b>sun </b> is hot.", "Die <b>Sonne </b> ist heiß."),
        ("<li>Cats &amp; dogs<li>Water", "<li>Katzen &amp; Hunde<li>Wasser"),
        (
            "<p title='house'>I have read <span translate=no>The Old House</span>.</p>",
            "<p title='house'>Ich habe <span translate=no>The Old House</span> gelesen.</p>",
        ),
        (
            "<!DOCTYPE html><style>a{color:red}</style><!-- water --><h1>Water</h1>",
            "<!DOCTYPE html><style>a{color:red}</style><!-- water --><h1>Wasser</h1>",
        ),
    ],
)
def test_html_tags_follow_their_words(german, text, expected):
    assert german(text, format="html") == expected


def test_xliff_codes_follow_their_words(german):
    text = 'She has <bx id="1"/>bought<ex id="1"/> a <g id="2">car</g>.'
    expected = 'Sie hat ein <g id="2">Auto</g> <bx id="1"/>gekauft<ex id="1"/>.'
    assert german(text, format="xml") == expected


def test_an_external_entity_stays_a_reference(german, tmp_path):
    (tmp_path / "secret").write_text("The water is cold.")
    prolog = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    output = german(f"{prolog}<a>I have read &e;.</a>", format="xml")
    assert output == f"{prolog}<a>Ich habe &e; gelesen.</a>"


@pytest.mark.parametrize("beam", [1, 4])
def test_terms_take_the_place_of_the_models_words(german, beam):
    text = "The doctor bought a new car."
    assert german(text, beam=beam) == "Der Arzt kaufte ein neues Auto."
    terms = {"doctor": "Mediziner", "car": "Fahrzeug"}
    assert german(text, beam=beam, glossary=terms) == "Der Mediziner kaufte ein neues Fahrzeug."


def test_a_term_is_enforced_on_a_server_with_few_rows(t5_small):
    with serve(t5_small, "--max-rows", 4) as server, Client(server.address) as client:
        result = client.translate("The doctor is here.", to="de", glossary={"doctor": "Mediziner"})
    assert (result.text, codes(result)) == ("Der Mediziner ist hier.", set())


def test_the_longest_term_wins_and_a_part_of_a_word_is_no_term(german):
    terms = {"card": "Ticket", "credit card": "Plastikgeld", "use": "Gebrauch"}
    output = german("The user lost a credit card.", glossary=terms)
    assert [term in output for term in terms.values()] == [False, True, False]


def test_a_term_is_enforced_when_the_model_uses_it_for_another_word(german):
    output = german("The flat is bigger than the house.", glossary={"flat": "Haus"})
    assert output.startswith("Das Haus ist größer")


def test_a_term_reads_alike_with_combining_accents(german):
    outputs = [
        german("The house is red.", glossary={"house": f"Geb{a}ude"}) for a in ("ä", "a\u0308")
    ]
    assert outputs[1] == outputs[0].replace("ä", "a\u0308")


def test_a_term_may_look_like_code(german):
    output = german("I use Node.js for {file}.", glossary={"Node.js": "NodeJS", "file": "Akte"})
    assert "NodeJS für {file}" in output


def test_links_cover_whole_words_in_markup(client):
    text = "<p>M&uuml;ller <b>s</b>leeps.</p>"
    links = client.translate(text, to="de", format="html", align=True).alignment.links
    assert [slice_text(text, link.source_span) for link in links] == [
        "M&uuml;ller",
        "s</b>leeps",
        ".",
    ]


def test_a_term_may_have_any_character_and_stand_in_tags(german):
    terms = {"oil": "Öl&Co™"}
    assert "<b>Öl&amp;Co™</b>" in german("We sell <b>oil</b> here.", format="html", glossary=terms)


def test_all_three_calls_give_one_result(client):
    text = "<p>Hello {name}! The <b>doctor</b> is here 🎉.</p>\n<p>Open the door, please.</p>"
    options = {"to": "de", "format": "html", "glossary": {"doctor": "Mediziner"}}
    unary = client.translate(text, **options)
    messages = list(client.translate_stream(text, **options))
    assert client.translate_batch(["Yes.", text], **options)[1] == unary == messages[-1].translation
    assert "".join(message.piece for message in messages) == unary.text
    assert len(messages) > 2
