"""A real Chromium, and two servers for the page."""

import shutil
import subprocess
import tarfile

import pytest
from playwright.sync_api import sync_playwright

from support.page import KEY, PHONE, unlocked, visiting
from support.processes import serve


@pytest.fixture(scope="module")
def office(t5_small, bundle_of, firefox, tmp_path_factory):
    """It has a key and memories, English to German twice, and Portuguese both ways."""
    (keys := tmp_path_factory.mktemp("page") / "keys").write_text(KEY)
    models = [t5_small, bundle_of("marian").folder, "firefox:en-pt", "firefox:pt-en"]
    flags = ["--http-port", 0, "--api-keys", keys, "--tms", keys.with_name("tms")]
    with serve(*models, *flags, env=firefox) as running:
        yield running


@pytest.fixture(scope="module")
def browser(office, labse):
    """After the models, since none can be exported while Playwright's loop runs."""
    assert shutil.which("chromium"), "These tests need Chromium on the PATH."
    with sync_playwright() as playwright:
        program, flags = shutil.which("chromium"), ["--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def locked(browser, office):
    with visiting(browser, office) as page:
        yield page


@pytest.fixture
def page(locked):
    return unlocked(locked)


@pytest.fixture
def phone(browser, office):
    with visiting(browser, office, **PHONE) as page:
        yield unlocked(page)


@pytest.fixture(scope="session")
def axe(once):
    """The script of Deque's checker of accessibility."""

    def fetch(folder):
        subprocess.run(["npm", "pack", "--silent", "axe-core@4.10.3"], cwd=folder, check=True)

    with tarfile.open(next(once("axe", fetch).glob("*.tgz"))) as package:
        return package.extractfile("package/axe.min.js").read().decode()
