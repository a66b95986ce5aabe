"""The page's text, in a real Chromium, with replies that are slow and that fail."""

import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from support.llm_server import standing_in
from support.page import (
    KEY,
    OPERATORS_WORDS,
    PHONE,
    Held,
    button,
    choose,
    drop,
    pick,
    serious_faults,
    translate,
    unlocked,
    visiting,
)
from support.processes import serve

STREAM = "v1/stream-translate"
HOUSE, HAUS = "The house is red.", "Das Haus ist rot."
CAT, GATO = "The cat sleeps.", "O gato dorme."
PORTUGUESE = "O gato dorme todos os dias na cozinha da minha casa."
FRENCH = "Le chat dort tous les jours dans la cuisine de ma maison."
HINDI = "घर लाल है।"


def word(page, text):
    return page.locator("#target .word").get_by_text(text, exact=True)


def term(page, source, target):
    page.locator("#glossary").evaluate("card => card.open = true")
    page.get_by_placeholder("Term").fill(source)
    page.get_by_placeholder("Its translation").fill(target)


def test_the_key_form_shows_every_failure(locked):
    alert = locked.get_by_role("alert")
    expect(alert).to_have_text("This server needs an API key.")
    locked.keyboard.type("wrong\n")
    expect(alert).to_contain_text("does not know that key")
    held = Held(locked, "v1/models")
    locked.get_by_label("API key").fill(KEY)
    locked.keyboard.press("Enter")
    expect(alert).to_have_text("Checking the key…")
    held.cut()
    expect(alert).to_contain_text("cannot be reached")
    button(locked, "Try again").click()
    expect(locked.locator("#source")).to_be_focused()


def test_a_key_that_ends_costs_no_text(page):
    held = Held(page, STREAM)
    page.locator("#source").fill(HOUSE)
    held.fail("BAD_API_KEY", 401)
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#target")).to_have_text(HAUS)


def test_typing_translates_and_a_word_lights_its_partner(page):
    page.locator("#source").press_sequentially(f"🎉 {HOUSE}")
    expect(page.locator("#target:not(.stale)")).to_have_text(f"🎉 {HAUS}")
    expect(page.locator("#status")).to_have_text("English to German")
    word(page, "Haus").hover()
    expect(page.locator("#mirror .lit")).to_have_text("house")
    page.locator("#mirror .word", has_text="red").hover(force=True)
    expect(page.locator("#target .lit")).to_have_text("rot")


def test_on_a_phone_the_first_tap_lights_a_word(phone):
    translate(phone, HOUSE)
    word(phone, "Haus").tap()
    expect(phone.locator("#rivals button").nth(1)).to_be_visible()
    expect(phone.locator("#mirror .lit")).to_have_text("house")
    expect(phone.locator("#wording")).not_to_be_focused()


def test_a_swap_waits_for_the_translation_and_can_be_undone(page):
    source = page.locator("#source")
    choose(page, "en", "pt")
    translate(page, HOUSE)
    held = Held(page, STREAM)
    source.fill(CAT)
    button(page, "Swap the languages").click()
    expect(page.locator("#notice")).to_contain_text("will be swapped")
    expect(source).to_have_value(CAT)
    held.release()
    expect(source).to_have_value(GATO)
    expect(page.locator("#from")).to_have_value("pt")
    source.press("Control+z")
    expect(source).to_have_value(CAT)
    expect(page.locator("#from")).to_have_value("en")


def test_a_double_click_on_swap_and_a_failure_leave_the_source(page):
    source, swap = page.locator("#source"), button(page, "Swap the languages")
    choose(page, "en", "pt")
    translate(page, text := "Well, the kitty's having a nap.")
    swap.dblclick()
    expect(source).to_have_value(text)
    expect(page.locator("#copy")).to_be_enabled()
    swap.click()
    page.reload()
    button(page, "Undo the swap").click()
    expect(source).to_have_value(text)
    held = Held(page, STREAM)
    source.fill(CAT)
    swap.click()
    held.fail()
    expect(button(page, "Try again")).to_be_visible()
    expect(source).to_have_value(CAT)
    expect(page.locator("#to")).to_have_value("pt")


def test_swap_works_with_detection_and_says_when_it_cannot(page):
    choose(page, "auto", "pt")
    button(page, "Swap the languages").click()
    expect(page.locator("#to")).to_have_value("en")
    choose(page, "auto", "en")
    english = translate(page, PORTUGUESE)
    button(page, "Swap the languages").click()
    expect(page.locator("#source")).to_have_value(english)
    expect(page.locator("#to")).to_have_value("pt")
    choose(page, "en", "de")
    expect(page.locator("#copy")).to_be_enabled()
    button(page, "Swap the languages").click()
    expect(page.locator("#notice")).to_have_text(
        "This server cannot translate German into English."
    )
    expect(page.locator("#source")).to_have_value(english)


@pytest.mark.parametrize("source", ["auto", "en"])
def test_text_in_the_target_language_has_a_way_out(page, source):
    choose(page, source, "pt")
    translate(page, PORTUGUESE)
    button(page, "Translate it into English").click()
    expect(page.locator("#target")).to_contain_text("kitchen")


def test_copy_gives_only_the_translation_of_the_text_that_is_there(page):
    translate(page, "Peter slept early.")
    held = Held(page, STREAM)
    page.locator("#source").fill(HOUSE)
    expect(page.locator("#copy")).to_be_disabled()
    held.fail()
    expect(page.locator("#status")).to_contain_text("The server is busy")
    expect(page.locator("#copy")).to_be_disabled()
    expect(page.locator("#target")).to_be_empty()
    button(page, "Try again").click()
    page.locator("#copy").click()
    expect(page.locator("#copy")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == HAUS


def test_a_late_reply_is_not_shown_for_a_newer_text(page):
    held = Held(page, STREAM)
    page.locator("#source").fill("Peter slept early.")
    held.wait()
    page.locator("#source").fill(HOUSE)
    held.release()
    expect(page.locator("#copy")).to_be_enabled()
    expect(page.locator("#target")).to_have_text(HAUS)


def test_a_reload_keeps_the_text_the_terms_and_the_edits(page):
    term(page, "door", "Pforte")
    translate(page, f"The door is closed. {HOUSE}")
    word(page, "Haus").click()
    page.locator("#wording").fill("Mein Heim.")
    page.reload()
    expect(page.locator("#target")).to_have_text(re.compile(r"Pforte.*\. Mein Heim\.$"))


def test_terms_belong_to_their_two_languages_and_are_in_the_call_as_curl(page):
    term(page, "door", "Pforte")
    assert "Pforte" in translate(page, "The bank's door is closed.")
    page.get_by_text("This call as code").click()
    expect(page.locator("#curl")).to_contain_text("Pforte")
    command = page.locator("#curl").inner_text()
    assert KEY not in command
    environment = {"WORDFERRY_API_KEY": KEY, "PATH": "/usr/bin:/bin"}
    answer = subprocess.check_output(["sh", "-c", command], env=environment)
    expect(page.locator("#target")).to_have_text(json.loads(answer)["translation"]["text"])
    choose(page, "en", "fr")
    expect(page.locator("#target:not(.stale)")).to_contain_text("porte")
    expect(page.get_by_placeholder("Term")).to_have_value("")
    choose(page, "auto", "de")
    expect(page.locator("#target:not(.stale)")).to_contain_text("Pforte")
    assert "Pforte" not in translate(page, "A palavra inglesa door está na porta da minha casa.")
    expect(page.locator("#term-count")).to_have_text("Portuguese to German")


def test_a_glossary_file_is_used_or_refused_with_its_cause(page):
    page.locator("#glossary summary").click()
    pick(page, "#terms-file", "terms.csv", b"house,Heim\nhouse,Bau\n")
    expect(page.locator("#terms-status")).to_contain_text("Line 2 of terms.csv")
    held = Held(page, "page/terms")
    pick(page, "#terms-file", "terms.csv", "\ufeffGerman;English\r\nGebäude;house\r\n".encode())
    held.fail()
    button(page, "Try again").click()
    expect(page.locator("#term-files")).to_contain_text("terms.csv: 1 term")
    assert "Gebäude" in translate(page, HOUSE)
    button(page, "Remove this file").click()
    expect(page.locator("#target")).to_have_text(HAUS)


def test_a_chosen_alternative_outlasts_typing_and_its_words_light(page):
    translate(page, HOUSE)
    held = Held(page, "v1/translate")
    word(page, "Haus").click()
    held.fail()
    button(page, "Try again").click()
    (second := page.locator("#rivals button").nth(1)).click()
    chosen = second.inner_text()
    assert chosen != HAUS
    page.locator("#source").press("End")
    page.locator("#source").press_sequentially(" Peter slept early.")
    expect(page.locator("#target:not(.stale)")).to_have_text(f"{chosen} Peter schlief früh.")
    word(page, "schlief").hover()
    expect(page.locator("#mirror .lit")).to_have_text("slept")
    page.wait_for_timeout(1000)  # for the chosen sentence's own links
    word(page, "Haus").hover()
    expect(page.locator("#mirror .lit")).to_have_text("house")


def test_choosing_a_withheld_sentence_keeps_its_warning(page):
    translate(page, withheld := "Great location, close to the metro.")
    expect(warning := page.locator("#target .warning")).to_contain_text("comes back untranslated")
    page.locator("#target .word").first.click()
    expect(page.locator("#rivals-status")).not_to_contain_text("Looking")
    page.locator("#rivals button", has_text=withheld).click()
    expect(warning).to_contain_text("comes back untranslated")


def test_alternatives_pass_the_checks(page):
    translate(page, "The tower is 300 feet tall.")
    word(page, "300").click()
    expect(page.locator("#rivals-status")).not_to_contain_text("Looking")
    for text in page.locator("#rivals button").all_inner_texts():
        assert (text.count("300"), "Meter" in text) == (1, False)


def test_the_rest_of_a_sentence_follows_a_word_that_is_typed_over(page):
    translate(page, "The house is red, and it is old.")
    word(page, "Das").click()
    expect(page.locator("#rivals-status")).not_to_contain_text("Looking")
    held = Held(page, "v1/translate")
    page.keyboard.type("Die Wohnung ")
    held.fail()
    expect(page.locator("#target")).to_contain_text("Die Wohnung  Haus ist")
    button(page, "Try again").click()
    expect(page.locator("#target")).to_have_text(re.compile(r"Die Wohnung ist rot,? und (sie )?"))
    page.keyboard.type("hier ")
    expect(page.locator("#wording")).to_have_value(re.compile("^Die Wohnung hier ist rot"))
    page.locator("#rivals button").first.click()
    expect(page.locator("#target")).to_contain_text("Das Haus ist rot")


def test_following_never_overwrites_what_the_user_typed(page):
    translate(page, HOUSE)
    word(page, "rot").click()
    page.keyboard.type("purpurfarben")
    expect(page.locator("#sentence-status")).to_be_empty()
    word(page, "Haus").click()
    page.keyboard.type("Heim")
    expect(page.locator("#sentence-status")).to_be_empty()
    expect(page.locator("#target")).to_have_text("Das Heim ist purpurfarben.")
    page.locator("#wording").fill("")
    button(page, "Done").click()
    expect(page.locator("#target")).to_have_text(HAUS)


def test_a_correction_is_remembered_when_asked_and_the_next_translation_follows(
    page, browser, office
):
    choose(page, "en", "pt")
    translate(page, "This voucher has 3 orders.")
    page.locator("#target .word").first.click()
    page.locator("#wording").fill("Este cupom tem 3 encomendas.")
    held = Held(page, "v1/update-tm")
    button(page, "Remember this").click()
    held.fail()
    button(page, "Try again").click()
    expect(page.locator("#sentence-status")).to_have_text("It is in your memory now.")
    with visiting(browser, office) as other:
        unlocked(other, "en", "pt")
        expect(other.locator("#pair-count")).to_contain_text("translation")
        assert translate(other, "This voucher has 7 orders.") == "Este cupom tem 7 encomendas."
        expect(other.locator("#status")).to_contain_text("1 sentence from your memory")
        word(other, "cupom").click()
        expect(other.locator("#match")).to_contain_text("This voucher has 3 orders.")
        choose(other, "auto", "de")
        expect(other.locator("#status")).to_have_text("English to German")


def test_a_tmx_file_joins_the_memory(page):
    sides = {"en": "The dog barks loudly.", "fr": "Le toutou jappe fort."}
    unit = "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in sides.items())
    tmx = f'<tmx version="1.4"><header srclang="en"/><body><tu>{unit}</tu></body></tmx>'
    choose(page, "en", "fr")
    translate(page, sides["en"])
    page.locator("#memory summary").click()
    pick(page, "#memory-file", "past.tmx", tmx[:-9].encode())
    expect(page.locator("#memory-status .failed")).to_contain_text("past.tmx")
    pick(page, "#memory-file", "past.tmx", tmx.encode())
    expect(page.locator("#target")).to_have_text(sides["fr"])
    page.locator("#memories").select_option("")
    expect(page.locator("#target")).to_contain_text("chien")


def test_a_failure_names_languages_and_leaves_no_detected_one(page):
    choose(page, "auto", "de")
    translate(page, "The house is red, and the garden is green.")
    expect(page.locator("#from option").first).to_have_text("English (detected)")
    page.locator("#source").fill(FRENCH)
    expect(page.locator("#status")).to_contain_text("cannot translate French into German")
    expect(page.locator("#status")).not_to_contain_text(OPERATORS_WORDS)
    expect(page.locator("#from option").first).to_have_text("Detect the language")
    expect(page.locator("#detected")).to_be_empty()


@pytest.mark.parametrize("reason", ["ENGINE_DOWN", "SHUTTING_DOWN", "MODEL_UNAVAILABLE", "NEW"])
def test_no_message_speaks_to_an_operator(page, reason):
    held = Held(page, STREAM)
    page.locator("#source").fill(HOUSE)
    held.fail(reason)
    expect(button(page, "Try again")).to_be_visible()
    expect(page.locator("#status")).not_to_contain_text(OPERATORS_WORDS)


def test_text_stays_text_and_a_warning_stands_at_its_sentence(phone):
    translate(phone, 'שלום לכולם, מה שלומכם היום?\nSee <img src="x" onerror="a()"> now.')
    expect(phone.locator("#target .warned + .warning").first).to_be_visible()
    expect(phone.locator("#target")).to_contain_text('<img src="x" onerror="a()">')
    expect(phone.locator("#target")).to_have_css("direction", "rtl")
    assert phone.locator("main img").count() == 0


def test_align_never_pairs_a_sentence_with_another_ones_translation(page):
    other = page.locator("#align-target")
    translate(page, "Peter slept early.")
    held = Held(page, STREAM)
    page.locator("#source").fill(HOUSE)
    page.get_by_role("tab", name="Align").click()
    expect(page.locator("#align-source")).to_have_value(HOUSE)
    expect(other).to_have_value("")
    aligning = Held(page, "v1/align")
    held.release()
    aligning.fail()
    button(page, "Try again").click()
    expect(page.locator("#grid tbody td")).to_have_count(25)
    assert page.get_by_role("img", name="Linked").count() >= 4
    held = Held(page, STREAM)
    page.locator("#align-source").fill("Peter slept early.")
    expect(other).to_have_value("")
    expect(page.locator("#grid")).to_be_hidden()
    held.release()
    expect(other).to_have_value("Peter schlief früh.")


def test_align_detects_each_side_and_draws_no_guess(page, browser, t5_small, labse):
    def ask(page):
        page.get_by_role("tab", name="Align").click()
        page.locator("#align-source").fill(HOUSE)
        page.locator("#align-target").fill(HINDI)

    ask(page)
    expect(page.locator("#align-status")).to_contain_text("can align English and Hindi")
    expect(page.locator("#align-status")).to_contain_text("add sentence-transformers/LaBSE")
    expect(page.locator("#grid")).to_be_hidden()
    with serve(t5_small, labse, "--http-port", 0) as server, visiting(browser, server) as other:
        expect(other.locator("#source")).to_be_visible()
        expect(other.locator("#memory")).to_be_hidden()
        ask(other)
        for pair in ("house – घर", "red – लाल"):
            expect(other.locator(f'#grid td[title^="{pair}"] span')).to_be_visible()


def test_a_long_grid_keeps_its_words_in_view(page):
    translate(page, "The old house is red and " * 7 + "the garden is very green.")
    page.get_by_role("tab", name="Align").click()
    page.locator("#align-target").fill(
        "Das alte Haus ist rot und " * 7 + "der Garten ist sehr grün."
    )
    page.locator("#grid tbody td").nth(48 * 48 - 1).scroll_into_view_if_needed()
    page.locator("#grid").evaluate("grid => grid.scrollIntoView()")
    assert page.locator("#grid").evaluate("grid => grid.scrollTop && grid.scrollLeft")
    for head in ("thead th", "tbody th"):
        expect(page.locator(f"#grid {head}").nth(46)).to_be_in_viewport(ratio=0.9)


def test_compare_follows_the_text_and_each_model_fails_alone(page):
    for text, translation in ((HOUSE, HAUS), ("Peter slept early.", "Peter schlief früh.")):
        page.get_by_role("tab", name="Translate").click()
        page.locator("#source").fill(text)
        page.get_by_role("tab", name="Compare").click()
        expect(page.locator("#models")).to_contain_text(translation)
    held = Held(page, "v1/translate")
    page.locator("#compare-source").fill(HOUSE)
    expect(page.locator("#models")).not_to_contain_text("Peter")
    held.wait()
    page.wait_for_timeout(100)  # for the other model's call
    held.fail()
    expect(button(page, "Try again")).to_have_count(2)
    button(page, "Try again").first.click()
    expect(page.locator("#models")).to_contain_text(HAUS)
    expect(button(page, "Try again")).to_have_count(1)


def test_it_works_by_keyboard_alone(locked):
    page, keys = locked, locked.keyboard
    page.on("filechooser", lambda _: None)  # the browser needs a moment to start reporting them

    def reach(selector, key="Tab"):
        for _ in range(30):
            if page.locator(selector).evaluate("each => each === document.activeElement"):
                return
            keys.press(key)
        pytest.fail(f"{key} does not reach {selector}.")

    expect(page.get_by_label("API key")).to_be_focused()
    keys.type(f"{KEY}\n")
    expect(page.locator("#source")).to_be_focused()
    keys.type(HOUSE)
    expect(page.locator("#target:not(.stale)")).to_have_text(HAUS)
    reach("#target")
    keys.press("ArrowRight")
    keys.press("ArrowRight")
    expect(page.locator("#mirror .lit")).to_have_text("house")
    keys.press("Enter")
    keys.type("Heim\n")
    expect(page.locator("#target")).to_be_focused()
    expect(page.locator("#target")).to_have_text("Das Heim ist rot.")
    reach("#choose", "Shift+Tab")
    with page.expect_file_chooser() as choosing:
        keys.press("Enter")
    choosing.value.set_files({"name": "a.txt", "mimeType": "text/plain", "buffer": HOUSE.encode()})
    reach(".review textarea")
    keys.press("End")
    keys.type(" Ja.")
    reach("#files .primary", "Shift+Tab")
    with page.expect_download() as saving:
        keys.press("Enter")
    assert saving.value.path().read_text() == f"{HAUS} Ja."
    reach("#tab-translate", "Shift+Tab")
    keys.press("ArrowRight")
    expect(page.locator("#grid")).to_contain_text("Heim")


@pytest.mark.parametrize("options", [PHONE, {"color_scheme": "dark"}], ids=["phone", "dark"])
def test_axe_finds_no_serious_fault_and_nothing_is_too_wide(browser, office, axe, options):
    def check():
        assert serious_faults(page, axe) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]

    with visiting(browser, office, **options) as page:
        expect(page.get_by_label("API key")).to_be_visible()
        check()
        translate(unlocked(page), f"{HOUSE} שלום לכולם, מה שלומכם היום?")
        drop(
            page, "a-long-name" * 5 + ".html", "<p>The <b>house</b> is red.<p>שלום לכולם, מה שלומכם"
        )
        drop(page, "a.pdf", "%PDF-1.4")
        word(page, "Haus").click()
        page.locator("details").evaluate_all("cards => cards.forEach(card => card.open = true)")
        for shown in (".review", "#files .failed", "#rivals li + li"):
            expect(page.locator(shown).first).to_be_visible()
        check()
        for view, shown in (("Align", "#grid table"), ("Compare", "#models .output")):
            page.get_by_role("tab", name=view).click()
            expect(page.locator(shown).first).to_be_visible()
            check()


def test_a_language_model_translates_and_its_second_opinions_are_named(browser, t5_small):
    with standing_in() as llm:
        llm.knows("Great location, close to the metro.", "Tolle Lage, nahe der U-Bahn.")
        llm.knows(CAT, GATO)
        flags = ["--escalate", "llm:big", "--llm-url", llm.url, "--http-port", 0, "--device", "cpu"]
        with serve(t5_small, "llm:big", *flags) as server, visiting(browser, server) as page:
            choose(page, "en", "de")
            translate(page, f"{HOUSE} Great location, close to the metro.")
            expect(page.locator("#target")).to_have_text(f"{HAUS} Tolle Lage, nahe der U-Bahn.")
            expect(page.locator("#status")).to_contain_text("1 sentence by llm:big")
            choose(page, "en", "pt-PT")
            translate(page, CAT)
            expect(page.locator("#target")).to_have_text(GATO)
            page.locator("#target").get_by_text("gato").click()
            expect(page.locator("#follows")).to_be_disabled()
            page.locator("#wording").fill("O felino dorme.")
            expect(page.locator("#target")).to_have_text("O felino dorme.")
            expect(page.locator("#sentence-status")).to_be_empty()
