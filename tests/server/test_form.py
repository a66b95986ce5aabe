"""A translation's first letter, closing sign and pairs, without a model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.invariants import broken
from wordferry.text.lexicon import Lexicon
from wordferry.text.stems import is_plural
from wordferry.translate.check.form import Form, Side
from wordferry.translate.check.symptoms import Checker
from wordferry.translate.decode.punctuation import ended_as_clause

SIGNS = st.sampled_from(["", ".", "?", "!", ":"])
WORDS = st.lists(
    st.sampled_from(["casa", "Porta", "verde", "1.250", "(muito)", "iPhone"]), max_size=5
)


def mended(source, target, to, own="en"):
    return Form(Side(own, Lexicon()), Side(to, Lexicon())).mended(source, target, [], source)


@pytest.mark.parametrize(
    ("source", "to", "target", "right"),
    [
        ("Phone", "pt", "telefone", "Telefone"),
        ("Name", "tr", "isim", "İsim"),
        ("Name", "ka", "სახელი", "სახელი"),
        ("Run npm", "de", "npm starten", "npm starten"),
        ("Address:", "fr", "Adresse", "Adresse\xa0:"),
        ("Address:", "zh", "地址", "地址："),
        ("Address:", "zh", "地址：", "地址："),
        ("Ready?", "es", "Listo.", "¿Listo?"),
        ("Ready?", "el", "Έτοιμος;", "Έτοιμος;"),
        ("Ready?", "ar", "جاهز", "جاهز؟"),
        ("It rains.", "hi", "बारिश हो रही है", "बारिश हो रही है।"),
        ("It rains.", "th", "ฝนตก", "ฝนตก"),
        ("Enter a name", "de", "Namen eingeben.", "Namen eingeben"),
        ("Number", "de", "Nr.", "Nr."),
        ("Not found!", "pt", "Não encontrada -", "Não encontrada!"),
        ("Made in America", "es", "Hecho en EE. UU.", "Hecho en EE. UU."),
        ("Go, he said.", "ru", "Иди, — сказал он. —", "Иди, — сказал он. —"),
        ("Changed to 'new'", "de", "In 'neu' geändert.", "In 'neu' geändert"),
        ("select a new status", "de", "den neuen Status wählen", "den neuen Status wählen"),
        ("Price (net)", "pt", "Preço (líquido", "Preço (líquido)"),
    ],
)
def test_a_form_is_mended_in_the_targets_own_way(source, to, target, right):
    assert mended(source, target, to) == right


@given(WORDS, SIGNS, SIGNS)
def test_mending_changes_no_word_and_is_done_at_once(words, wanted, written):
    source, target = f"The house{wanted}", " ".join(["grande", *words, "janela"]) + written
    once = mended(source, target, "pt")
    assert once.lower().strip(".?!:") == target.lower().strip(".?!:")
    assert mended(source, once, "pt") == once
    kept = wanted in ("", ".") and written in ("?", "!")  # it may be the words that ask
    assert kept or not {"first capital", "closing sign"} & {*broken(source, once)}


@pytest.mark.parametrize(
    ("to", "target", "right"),
    [
        ("ar", "لقد جاء،", "لقد جاء،"),
        ("ar", "لقد جاء.", "لقد جاء،"),
        ("zh", "他来了。", "他来了，"),
        ("zh", "他来了，", "他来了，"),
        ("hi", "वह आया।", "वह आया,"),
    ],
)
def test_a_clause_has_one_comma(to, target, right):
    assert ended_as_clause("He came,", target, ("en", to)) == right


@pytest.mark.parametrize(
    ("source", "target", "found"),
    [
        ("Logout", "Logout (em", ["WORDS_ADDED"]),
        ("Close", "Fechar Fechar", ["REPETITION"]),
        ("0.28.0 (June 7, 2023)", "0.28.0 (7 de junho de 2023)", []),
        ("Price (net)", "Preço líquido", ["PUNCTUATION_CHANGED"]),
        ("He said no.", 'Ele disse "não.', ["PUNCTUATION_CHANGED"]),
        ("3 item(s)", "3 itens", []),
        ("3 file(s)", "3 arquivo (s)", ["WORDS_ADDED"]),
        ("The house of the former mayor.", "A casa do antigo antigo prefeito.", ["REPETITION"]),
        ("It is very very old.", "É muito muito velho.", []),
        ("We — all of us — left.", "Nós (todos nós) saímos.", []),
        ("It says ('a', (1, 2", "Diz 'a', (1, 2", ["PUNCTUATION_CHANGED"]),
    ],
)
def test_an_aside_a_stutter_or_a_lone_sign_is_found(source, target, found):
    assert [code.name for code, _ in Checker("en", "pt").problems(source, target)] == found


@pytest.mark.parametrize(
    ("to", "target"), [("fr", "Nous nous levons tôt."), ("tr", "Yavaş yavaş kalkıyoruz.")]
)
def test_a_language_may_double_a_word(to, target):
    assert not list(Checker("en", to).problems("We get up slowly.", target))


@pytest.mark.parametrize(
    ("word", "singular", "language", "plural"),
    [
        ("Vouchers", "voucher", "en", True),
        ("categories", "category", "en", True),
        ("boxes", "box", "en", True),
        ("pedidos", "pedido", "pt", True),
        ("ordered", "order", "en", False),
        ("ordering", "order", "en", False),
        ("news", "new", "en", False),
    ],
)
def test_a_plural_is_told_from_other_words_of_its_stem(word, singular, language, plural):
    assert is_plural(word, singular, language) == plural
