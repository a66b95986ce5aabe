"""The manual's links lead somewhere, and its Python examples run."""

import re
import sys
from pathlib import Path

import pytest

from support.processes import serve, wordferry

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("clients/*/README.md")]


def prose(page):
    return re.sub(r"`[^`]*`", "", re.sub(r"(?s)```.*?```", "", page.read_text()))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^#)]*)#?([^)]*)\)", prose(page))
    targets = [(page.parent / path if path else page, anchor) for path, anchor in links]
    assert [(t, a) for t, a in targets if not t.exists() or (a and a not in anchors(t))] == []


def test_the_librarys_examples_run(t5_small, user_cache):
    examples = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/library.md").read_text())
    with serve(t5_small, "--device", "cpu") as server:
        code = "\n".join(examples).replace("localhost:50051", server.address)
        done = wordferry(command=[sys.executable, "-c", code], env=user_cache)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Peter schlief früh.\n") == 2
    assert "Filiale" in done.stdout
    assert "25 Dateien entfernen\n" in done.stdout
