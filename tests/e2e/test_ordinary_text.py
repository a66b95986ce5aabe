"""Text as people and programs really write it, through the library with t5-small."""

import re

import pytest

from wordferry import Translator
from wordferry_client import WarningCode


@pytest.fixture(scope="module")
def client(t5_small):
    with Translator(t5_small, device="cpu") as translator:
        yield translator


@pytest.mark.parametrize(
    ("first", "gap", "second"),
    [
        ("You can return the goods within", "\n", "30 days if you keep the receipt."),
        ("The new library will not open before", "\r\n", "Monday because the roof is broken."),
        ("Yesterday the new president of the bank visited", "\n  ", "France with his wife."),
        ("Please give the letter to Mr.", "\n", "Smith when he arrives."),
        ("The shop is not", "\n", "open on Sunday."),
        ("// This function opens the file and does not", "\n// ", "close it."),
        ("> I will not be able to come to the", "\n> ", "meeting on Friday."),
        ("/*\n * Returns the number of users who have not", "\n * ", "logged in today."),
        ("Please close the", "\\n", "window before you leave."),
        ("Delete all", "\\r\\n", "messages"),
    ],
)
def test_a_wrapped_sentence_is_translated_as_it_would_be_on_one_line(german, first, gap, second):
    sign = re.match(r"[/*>\s]*", first)[0]
    wrapped = german(first + gap + second).removeprefix(sign)
    assert wrapped.count(gap) == 1
    assert wrapped.replace(gap, " ") == german(f"{first.removeprefix(sign)} {second}")


@pytest.mark.parametrize(
    "lines",
    [
        ["Fixed a crash when opening large files", "Added support for dark mode"],
        ["How to return the goods that you bought", "You can return goods within 30 days."],
        ["Dear John,", "Thank you for your letter."],
        ["- The first item is long enough to fill a line", "- Berlin is the second."],
    ],
)
@pytest.mark.parametrize("gap", ["\n", "\\n"])
def test_lines_that_stand_alone_stay_apart(german, lines, gap):
    assert german(gap.join(lines)) == gap.join(map(german, lines))


def test_a_word_that_a_line_break_cuts_is_read_whole(german):
    cut = german("The company has opened a new inter-\nnational office.")
    assert cut.split() == german("The company has opened a new international office.").split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("i liked the film.", "Ich mochte den Film."),
        ("we had to wait for an hour.", "Wir mussten eine Stunde warten."),
        ("no new messages", "keine neuen Nachrichten"),
        ("npm is a package manager for the web.", "npm ist ein Paketmanager für das Web."),
        ("The shop is CLOSED ON SUNDAYS.", "Der Shop ist SONNTAGS GESCHLOSSEN."),
        ("I am VERY HAPPY with this.", "Ich bin damit SEHR ZUFRIEDEN."),
        ("THE CABLE IS 3 m LONG.", "DAS KABEL IST 3 m LANG."),
    ],
)
def test_the_model_reads_each_word_in_its_usual_case(german, text, expected):
    assert german(text) == expected


def test_abbreviations_and_names_in_capitals_are_not_lowered(german):
    assert {"USA", "NATO", "WHO"} <= {*re.findall(r"\w+", german("The US and NATO met the WHO."))}
    assert "SELECT" in german("Use the SELECT statement to read rows.")
    assert "STEM" in german("We teach many STEM subjects.")


@pytest.mark.parametrize(
    "name",
    [
        "user.max_count", "System.Console.WriteLine", "os.path.join()", "std::max", "_id",
        "%minutes%", "%user_name%", ":days", "__name__", "@name@", "$amount$", "*|NAME|*",
    ],
)  # fmt: skip
def test_identifiers_and_placeholders_come_back_whole(german, name):
    assert german(f"I have read {name} today.") == f"Ich habe heute {name} gelesen."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We don&#39;t sell tickets here.", "Wir verkaufen hier keine Tickets."),
        ("We don\\u2019t sell tickets here.", "Wir verkaufen hier keine Tickets."),
        ("Please wait\\u2026", "Bitte warten\\u2026"),
        ("Name\\tPrice", "Name\\tPreis"),
        ("&File", "&Datei"),
        ("Open a new &window", "Öffnen Sie ein neues &Fenster"),
        ("Pre&ferences", "Prä&ferenzen"),
        ("Show _hidden files", "Zeigt _versteckte Dateien an"),
        ("This is __very important__ for you.", "Das ist für Sie __sehr wichtig__."),
        ("Your <1>inbox</1> is empty.", "Ihr <1>Posteingang</1> ist leer."),
        ('I have read [the book](a/b "A book").', 'Ich habe [das Buch](a/b "A book") gelesen.'),
    ],
)
def test_what_a_string_writes_in_code_is_read_as_text(german, text, expected):
    assert german(text) == expected


def test_an_apostrophe_is_escaped_as_the_source_escapes_it(client):
    assert client.translate("It&#39;s an island.", to="fr").text == "C&#39;est une île."


@pytest.mark.parametrize("kept", ["AT&T", "C:\\new\\table.txt", "DOMAIN\\nancy"])
def test_what_only_looks_like_an_escape_stays(client, kept):
    assert kept in client.translate(f"We found {kept} there", to="de").text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<pre>return 0;</pre>", None),
        ("<pre><b>for</b> house in street:\n  print(house)</pre>", None),
        ("<pre>$ open the door</pre>", None),
        ("<pre>The sun is hot.</pre>", "<pre>Die Sonne ist heiß.</pre>"),
        ("<pre translate=yes>Water</pre>", "<pre translate=yes>Wasser</pre>"),
        (
            "<p>I have read <svg><title>Disk</title><text>Go home</text></svg>.</p>",
            "<p>Ich habe <svg><title>Disk</title><text>Go home</text></svg> gelesen.</p>",
        ),
    ],
)
def test_code_and_drawings_in_a_page_stay_as_they_are(german, text, expected):
    assert german(text, format="html") == (expected or text)


@pytest.mark.parametrize("name", ["link", "option", "title"])
def test_an_xml_element_inside_a_sentence_does_not_cut_it(german, name):
    translated = german(f"<p>She has <{name}>bought</{name}> a car.</p>", format="xml")
    assert translated == f"<p>Sie hat ein Auto <{name}>gekauft</{name}>.</p>"


def test_an_xml_title_before_a_text_stands_alone(german):
    text = "<s><title>{}</title>{}<programlisting>return 0;</programlisting></s>"
    translated = german(text.format("Water", "The sun is hot."), format="xml")
    assert translated == text.format("Wasser", "Die Sonne ist heiß.")


@pytest.mark.parametrize(
    "text",
    ["See our <a>privacy</a> <a>policy</a>.", "Read the <a>terms</a> <a>of use</a> first."],
)
def test_no_link_comes_back_empty(client, text):
    result = client.translate(text, to="de", format="html")
    assert len(re.findall(r"<a>\w[^<]*</a>", result.text)) == 2
    assert [w.code for w in result.warnings] == [WarningCode.WARNING_CODE_PLACEMENT_GUESSED]


@pytest.mark.parametrize("word", ["sup&shy;plier", "sup\u2060plier", "ｓｕｐｐｌｉｅｒ"])
def test_a_term_is_found_however_it_is_printed(german, word):
    terms = {"supplier": "Zulieferer"}
    assert "Zulieferer" in german(f"The {word} is late.", format="html", glossary=terms)
