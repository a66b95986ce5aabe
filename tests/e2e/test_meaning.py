"""What the real t5-small invents, leaves out or changes is repaired or withheld."""

import json
import re

import pytest

from support.processes import serve, wordferry
from wordferry_client import Client, WarningCode, slice_text

PRAISE = re.compile("Frühstück|freundlich|friendly|zentral")
BATHROOM, BEYOND_REPAIR = (
    "The bathroom was dirty and smelled bad.",
    "Great location, close to the metro.",
)


@pytest.fixture(scope="module")
def server(t5_small):
    with serve(t5_small, "--device", "cpu") as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.mark.parametrize(
    ("text", "word"),
    [
        (BATHROOM, "schmutzig"),
        ("Parking was expensive.", "teuer"),
        ("the towels were dirty", "Handtücher"),
        ("They charged my card twice.", "Karte"),
        ("We had to wait a long time for our room, and the bathroom was not clean.", "warten"),
    ],
)
def test_an_invention_is_repaired(client, german, text, word):
    assert PRAISE.search(client.translate(text, to="de", verify=False).text)
    assert word in german(text)
    assert not re.search('[„“"]|^-', german(text))
    assert not any(
        PRAISE.search(h.text)
        for h in client.translate(text, to="de", n_best=4).sentences[0].hypotheses
    )


def test_tags_and_terms_survive_a_repair(german):
    repaired = german("The <b>towels</b> were dirty.", format="html", glossary={"dirty": "dreckig"})
    assert repaired == "Die <b>Handtücher</b> waren dreckig."


def test_what_cannot_be_repaired_comes_back_with_a_warning_and_is_never_streamed(client):
    text = f"{BEYOND_REPAIR} {BATHROOM}"
    *_, last = messages = list(client.translate_stream(text, to="de"))
    assert "".join(message.piece for message in messages) == last.translation.text
    assert last.translation.text.startswith(f"{BEYOND_REPAIR} Das Bad")
    [warning] = last.translation.warnings
    assert warning.code == WarningCode.WARNING_CODE_WITHHELD
    assert slice_text(text, warning.source_span) == BEYOND_REPAIR
    withheld, repaired = (sentence.quality for sentence in last.translation.sentences)
    assert withheld == 0 < repaired < 1


def test_a_clause_that_was_left_out_comes_back(client):
    text = (
        "Concerts and plays were cancelled.On 11 March, the mayor announced travel restrictions "
        "for most of Europe, excluding the United Kingdom, for 30 days."
    )
    assert "Konzert" not in client.translate(text, to="de", split=False, verify=False).text
    assert re.search("Konzert.*Bürgermeister", client.translate(text, to="de", split=False).text)


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("The tower is 300 feet high.", "300 Fuß"),
        ("The mountain is 14,000 feet high.", "14.000 Fuß"),
        ("The hall has eighty-four seats.", "84"),
        ("The book has three hundred and twelve pages.", "312"),
        ("The flight leaves at 12:15 a.m.", "00:15"),
        ("The bar closes at 12 a.m.", "Mitternacht"),
    ],
)
def test_a_quantity_keeps_its_value(client, german, text, right):
    assert right not in client.translate(text, to="de", verify=False).text
    assert right in german(text)


def test_evaluate_says_how_well_the_score_ranks(server):
    pairs = ["Peter slept early. ||| Peter schlief früh.", "Thank you. ||| Vielen Dank."]
    pairs += ["A janitor is about to mop. ||| Ein Hausmeister will gleich wischen."]
    done = wordferry(
        "evaluate", "--server", server.address, "--to", "de", "--json", stdin="\n".join(pairs)
    )
    ranks = json.loads(done.stdout)["ranking"]
    assert ranks.keys() == {"quality", "log_probability"}
    assert 0 < ranks["quality"] <= 1
