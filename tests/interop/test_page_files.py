"""The page's files, in a real Chromium, with replies that are slow and that fail."""

import io
import json

import docx
from playwright.sync_api import expect

from support.page import OPERATORS_WORDS, Held, button, choose, drop, pick, saved, translate

STREAM = "v1/stream-translate-file"
PETER, SCHLIEF = "Peter slept early.", "Peter schlief früh."
HEBREW = "שלום לכולם, מה שלומכם היום"


def test_a_finished_file_leaves_the_keyboard_where_it_is(page):
    held = Held(page, STREAM)
    drop(page, "<b>.json", json.dumps({"a": PETER}))
    page.locator("#source").press_sequentially("The house")
    held.release()
    expect(page.locator(".review")).to_be_visible()
    page.keyboard.type(" is red.")
    expect(page.locator("#source")).to_have_value("The house is red.")
    assert json.loads(saved(page, "<b>.de.json")) == {"a": SCHLIEF}


def test_no_drop_and_no_reload_loses_a_running_or_an_unsaved_file(page):
    drop(page, "a.txt", PETER)
    page.locator(".review textarea").fill("Peter ging früh schlafen.")
    held = Held(page, STREAM)
    for name in ("b.txt", "c.txt", "d.txt"):
        drop(page, name, PETER)
    expect(page.locator("#files")).to_contain_text("Waiting for its turn")
    held.wait()
    page.unroute(f"**/{STREAM}")
    page.reload()
    assert saved(page, "a.de.txt").decode() == "Peter ging früh schlafen."
    assert saved(page, "d.de.txt").decode() == SCHLIEF
    page.once("dialog", lambda dialog: dialog.dismiss())
    button(page, "Close").nth(1).click()
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Close").nth(2).click()
    page.wait_for_timeout(300)  # for the browser's disk
    page.reload()
    expect(page.locator("#files h2")).to_have_text(["b.txt"])


def test_the_card_is_in_view_and_shows_progress_early(phone):
    translate(phone, "The house is red.\n" * 40)
    phone.evaluate("""() => {
        window.shares = [];
        const note = ([{ target }]) => target.matches("progress") && shares.push(target.value);
        new MutationObserver(note).observe(files, { subtree: true, attributeFilter: ["value"] });
    }""")
    drop(phone, "a.txt", "".join(f"Room {n} has a table and a chair.\n" for n in range(500)))
    expect(phone.locator("#files h2")).to_be_in_viewport()
    expect(phone.locator(".review")).to_be_visible()
    shares = phone.evaluate("shares")
    assert len({*shares}) > 3
    assert min(filter(None, shares)) < 0.4


def test_doubtful_rows_come_first_and_every_warning_can_be_seen(page):
    drop(page, "a.txt", "\n".join([PETER, PETER, *(f"{HEBREW} {n}?" for n in range(70))]))
    expect(page.locator("#files")).to_contain_text("71 texts, 70 to check")
    expect(page.locator(".review tbody tr").first).to_contain_text("can read none of this")
    button(page, "Show more (21 left)").click()
    expect(page.locator(".review .warning")).to_have_count(70)
    expect(page.locator(".review tbody tr").last).to_contain_text("line 1, and 1 more")
    page.locator(".review textarea").last.fill("Er schlief.")
    assert saved(page, "a.de.txt").decode().startswith(f"Er schlief.\nEr schlief.\n{HEBREW} 0?")


def test_a_word_file_is_corrected_with_its_styles_and_the_memory_learns(page):
    paragraph = (document := docx.Document()).add_paragraph("The ")
    paragraph.add_run("cat").bold = True
    paragraph.add_run(" sleeps in the kitchen.")
    document.add_paragraph("The dog barks.")
    document.save(source := io.BytesIO())
    choose(page, "auto", "pt")
    pick(page, "#file", "a.docx", source.getvalue())
    field = page.get_by_label("Translation of document, paragraph 1")
    expect(field).to_have_value("O ⟨1⟩gato⟨2⟩ dorme na cozinha.")
    field.fill("O bichano dorme.")
    button(page, "Save a.pt.docx").click()
    expect(field).to_be_focused()
    expect(page.locator(".review .failed")).to_contain_text("Keep each of ⟨1⟩ ⟨2⟩")
    field.fill("Na copa dorme o ⟨2⟩bichano⟨1⟩.")
    button(page, "Save a.pt.docx").click()
    expect(page.locator("#files .failed")).to_contain_text("order that would break the file")
    field.fill("Na copa <dorme> o ⟨1⟩bichano⟨2⟩.")
    held = Held(page, "v1/translate-file")
    button(page, "Save a.pt.docx").click()
    held.fail()
    with page.expect_download() as saving:
        button(page, "Try again").click()
    first, second = docx.Document(saving.value.path()).paragraphs
    runs = [("Na copa <dorme> o ", None), ("bichano", True), (".", None)]
    assert [(run.text, run.bold) for run in first.runs] == runs
    assert second.text == page.get_by_label("Translation of document, paragraph 2").input_value()

    field.fill("Na copa dorme o ⟨1⟩bichano⟨2⟩.")
    button(page, "Remember 1 correction").click()
    expect(page.locator("#files")).to_contain_text("The corrections are in your memory.")
    pick(page, "#file", "b.docx", source.getvalue())
    expect(page.locator(".review .match")).to_contain_text("Na copa dorme o bichano.")
    assert (
        docx.Document(io.BytesIO(saved(page, "b.pt.docx"))).paragraphs[0].text
        == "Na copa dorme o bichano."
    )


def test_a_file_gets_the_terms_of_the_language_that_it_is_in(page):
    choose(page, "pt", "de")
    page.locator("#glossary summary").click()
    pick(page, "#terms-file", "terms.tsv", b"gato\tMieze\n")
    expect(page.locator("#term-files")).to_contain_text("1 term")
    choose(page, "auto", "de")
    drop(page, "a.txt", "O gato dorme todos os dias na cozinha da minha casa.")
    assert "Mieze" in saved(page, "a.de.txt").decode()


def test_a_file_that_fails_says_what_its_user_can_do(page):
    pick(page, "#file", "a.txt", "The café is open.".encode("cp1252"))
    expect(page.get_by_label("It was saved as")).to_be_visible()
    expect(page.locator("#files")).not_to_contain_text(OPERATORS_WORDS)
    held = Held(page, STREAM)
    button(page, "Try again").click()
    held.cut()
    expect(page.locator("#files")).to_contain_text("cannot be reached")
    button(page, "Try again").click()
    assert "Café" in saved(page, "a.de.txt").decode()
    for name, said in (("a.pdf", "a.pdf is PDF"), ("a.csv", "a table"), ("a.xyz", "no known kind")):
        drop(page, name, "a,b")
        expect(page.locator("#files article").last).to_contain_text(said)
    expect(page.locator("#files")).not_to_contain_text(OPERATORS_WORDS)
