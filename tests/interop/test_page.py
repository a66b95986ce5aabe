"""The page, in a real Chromium."""

import json
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from support.processes import serve

KEY = "k-52c1e07a9d"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(t5_small, bundle_of, tmp_path_factory):
    (keys := tmp_path_factory.mktemp("page") / "keys").write_text(KEY)
    models = [t5_small, bundle_of("marian").folder]
    with serve(*models, "--device", "cpu", "--http-port", 0, "--api-keys", keys) as running:
        yield running


@pytest.fixture(scope="module")
def browser(server):
    """After the server, since no model can be exported while Playwright's loop runs."""
    assert shutil.which("chromium"), "These tests need Chromium on the PATH."
    with sync_playwright() as playwright:
        program, flags = shutil.which("chromium"), ["--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def locked(browser, server):
    """Every test also shows that the page has no fault, and asks nothing of another host."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda asked: server.url in asked.url or faults.append(asked.url))
    page.goto(server.url)
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def page(locked):
    locked.get_by_label("API key").fill(KEY)
    locked.keyboard.press("Enter")
    locked.locator("#from").select_option("en")
    locked.locator("#to").select_option("de")
    return locked


def test_it_asks_for_a_key_until_it_has_the_right_one(locked):
    expect(locked.get_by_role("alert")).to_have_text("This server needs an API key.")
    locked.keyboard.type("wrong\n")
    expect(locked.get_by_role("alert")).to_contain_text("does not know that key")


def test_typing_translates_and_a_word_lights_its_partner(page):
    page.locator("#source").press_sequentially("🎉 The house is red.")
    expect(page.locator("#target .word").last).to_have_text(".")
    expect(page.locator("#target")).to_have_text("🎉 Das Haus ist rot.")
    page.locator("#target .word", has_text="Haus").hover()
    expect(page.locator("#mirror .lit")).to_have_text("house")
    page.locator("#mirror .word", has_text="red").hover(force=True)
    expect(page.locator("#target .lit")).to_have_text("rot")
    page.locator("#target").focus()
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    expect(page.locator("#mirror .lit")).to_have_text("is")


def test_terms_alternatives_and_the_same_call_as_curl(page):
    page.locator("#source").fill("The bank's door is closed.")
    page.get_by_text("Glossary").click()
    page.get_by_placeholder("Term").fill("door")
    page.get_by_placeholder("Its translation").fill("Pforte")
    expect(page.locator("#target .word", has_text="Pforte")).to_be_visible()
    page.get_by_text("This call as code").click()
    command = page.locator("#curl").inner_text()
    assert KEY not in command
    environment = {"WORDFERRY_API_KEY": KEY, "PATH": "/usr/bin:/bin"}
    answer = subprocess.check_output(["sh", "-c", command], env=environment)
    expect(page.locator("#target")).to_have_text(json.loads(answer)["translation"]["text"])
    page.get_by_text("Alternatives", exact=True).click()
    (second := page.locator("#rivals button").nth(1)).click()
    expect(page.locator("#target")).to_have_text(second.inner_text())


def test_text_stays_text_and_a_warning_stands_at_its_sentence(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("#source").fill(
        'שלום לכולם, מה שלומכם היום?\nSee <img src="x" onerror="a()"> now.'
    )
    expect(page.locator("#target .warned + .warning").first).to_be_visible()
    expect(page.locator("#target")).to_contain_text('<img src="x" onerror="a()">')
    expect(page.locator("#target")).to_have_css("direction", "rtl")
    assert page.locator("main img").count() == 0
    assert page.locator("html").evaluate("root => root.scrollWidth") <= 360


def test_a_failure_says_what_to_do(page):
    page.route("**/v1/stream-translate", lambda route: route.abort())
    page.locator("#source").fill("Peter slept early.")
    expect(page.locator("#status")).to_contain_text("Check that it is running")
    page.unroute("**/v1/stream-translate")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#target")).to_have_text("Peter schlief früh.")


def test_the_grid_and_the_models_side_by_side(page):
    page.locator("#source").fill("The house is red.")
    expect(page.locator("#target .word")).to_have_count(5)
    page.get_by_role("tab", name="Align").click()
    expect(page.locator("#grid tbody td")).to_have_count(25)
    assert page.locator("#grid td", has_text="●").count() >= 4
    page.keyboard.press("ArrowRight")
    expect(page.locator("#models > *")).to_have_count(2)
    expect(page.locator("#models")).to_contain_text("Das Haus ist rot.")


def test_a_dropped_file_can_be_saved(page):
    dropped = page.evaluate_handle("""() => {
        const data = new DataTransfer();
        data.items.add(new File(['{"a": "Peter slept early."}'], "<b>.json"));
        return data;
    }""")
    page.dispatch_event("#source", "drop", {"dataTransfer": dropped})
    with page.expect_download() as saving:
        page.get_by_role("link", name="Save <b>.de.json").click()
    assert json.loads(saving.value.path().read_text()) == {"a": "Peter schlief früh."}
