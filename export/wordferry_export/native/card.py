"""What the files around a Marian model say of it: its languages, its licence and its training."""

import json
import re
from dataclasses import dataclass

from wordferry_export.importers.languages import tag_of
from wordferry_export.native.files import Files

# In the order of trust: an OPUS-MT README's address, and Firefox's names for its files.
_PAIRS = (
    r"/(?:OPUS|Tatoeba)-MT-models/([a-z+_]+)-([a-z+_]+)/",
    r"^(?:model|vocab|srcvocab)\.([a-z]{2})-?([a-z]{2})\.",
)
_LICENCES = {
    "Mozilla Public License Version 2.0": "MPL-2.0",
    "Attribution 4.0 International": "CC-BY-4.0",
    "Attribution-ShareAlike 4.0 International": "CC-BY-SA-4.0",
    "Attribution-NonCommercial 4.0 International": "CC-BY-NC-4.0",
    "Apache License Version 2.0": "Apache-2.0",
}


@dataclass(frozen=True, slots=True)
class Card:
    sources: tuple[str, ...]
    targets: tuple[str, ...]
    license: str
    guided: bool  # whether it says that a head was trained to align


def read_card(files: Files) -> Card:
    readme, stated = files.text("README.md"), {}
    for name in files.named(r"metadata\.json"):
        with files.reading(name) as data:
            stated = dict(json.loads(data))
    names = "\n".join([readme, *files.named(".*")])
    pair = next(filter(None, (re.search(p, names, re.MULTILINE) for p in _PAIRS)), ("", "", ""))

    def languages(side: str, guess: str) -> tuple[str, ...]:
        listed = re.search(rf"^\* {side} language\(s\):(.*)", readme, re.MULTILINE)
        codes = str(stated.get(f"{side}Language") or (listed[1] if listed else guess))
        return tuple(dict.fromkeys(filter(None, map(tag_of, codes.replace("+", " ").split()))))

    heading = " ".join(files.text("LICENSE").split())[:200]
    known = next((name for text, name in _LICENCES.items() if text in heading), "")
    return Card(
        languages("source", pair[1]),
        languages("target", pair[2]),
        str(stated.get("license") or known or ("see its LICENSE" if heading else "")),
        "transformer-align" in readme,
    )
