"""Drives the page as a user does, and makes its server slow or failing."""

import json
import re
from contextlib import contextmanager

from playwright.sync_api import expect

KEY = "k-52c1e07a9d"
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
OPERATORS_WORDS = re.compile(r"--[a-z]|replica|\w→\w|t5-small|firefox:|`")

expect.set_options(timeout=30_000)


@contextmanager
def visiting(browser, server, **options):
    """Every test also shows that the page has no fault, and asks nothing of another host."""
    clipboard = ["clipboard-read", "clipboard-write"]
    with browser.new_context(permissions=clipboard, **options) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("request", lambda asked: server.url in asked.url or faults.append(asked.url))
        page.goto(server.url)
        yield page
        page.unroute_all(behavior="ignoreErrors")
    assert faults == []


def unlocked(page, source="en", target="de"):
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    choose(page, source, target)
    return page


def choose(page, source, target):
    page.locator("#from").select_option(source)
    page.locator("#to").select_option(target)


def translate(page, text):
    """Returns the translation, once it is that of this text."""
    page.locator("#source").fill(text)
    expect(page.locator("#copy")).to_be_enabled()
    return page.locator("#target").inner_text()


def button(page, name):
    return page.get_by_role("button", name=name)


def drop(page, name, text):
    script = """([name, text]) => {
        const data = new DataTransfer();
        data.items.add(new File([text], name));
        return data;
    }"""
    page.dispatch_event(
        "body", "drop", {"dataTransfer": page.evaluate_handle(script, [name, text])}
    )


def pick(page, field, name, content):
    page.locator(field).set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})


def saved(page, name):
    with page.expect_download() as saving:
        button(page, f"Save {name}").click()
    assert saving.value.suggested_filename.endswith(name[-7:])
    return saving.value.path().read_bytes()


class Held:
    """Calls to one path, which get no answer until the test gives one."""

    def __init__(self, page, path):
        self._page, self._path, self._routes = page, f"**/{path}", []
        page.route(self._path, lambda route: self._routes.append(route))

    def wait(self):
        while not self._routes:
            self._page.wait_for_timeout(10)
        return self._routes[-1].request

    def release(self):
        self._end(lambda route: route.continue_())

    def fail(self, reason="OVERLOADED", status=503):
        error = {"reason": reason, "status": "UNAVAILABLE", "message": "Try another replica."}
        self._end(lambda route: route.fulfill(status=status, body=json.dumps({"error": error})))

    def cut(self):
        self._end(lambda route: route.abort())

    def _end(self, answer):
        self.wait()
        for route in self._routes:
            answer(route)
        self._page.unroute(self._path)


def serious_faults(page, axe):
    page.evaluate(axe)
    found = page.evaluate("axe.run()")["violations"]
    serious = (each for each in found if each["impact"] in ("serious", "critical"))
    return [(each["id"], [node["html"] for node in each["nodes"]]) for each in serious]
