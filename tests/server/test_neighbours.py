"""The kernel that lets a memory vote, against the same rule in NumPy."""

import numpy as np
import pytest

from support.engines import decode, engine_for
from wordferry.engine.backend import Datastore, Job
from wordferry.engine.kernels.neighbours import CANDIDATES, FLOOR, KEY_SCALE, LEAST_COSINE
from wordferry.engine.kernels.records import KEY, Entry, Weight
from wordferry.engine.search.datastores import WEIGHTS
from wordferry.models.families import open_bundle
from wordferry.models.tokenizer import Tokenizer

SOURCE, TARGET = "Your basket is empty.", "Der Einkaufswagen ist leer."
NEW = "Your basket is full."


class Model:
    def __init__(self, bundle, engine):
        self.engine, self.end = engine, bundle.manifest.decoding.end_token
        self.encode = Tokenizer.load(bundle, bundle.manifest.source_vocabulary).encode

    def job(self, source, **fields):
        tokens = (*self.encode(f"translate English to German: {source}"), self.end)
        return Job(source=tokens, **{"max_length": 20} | fields)

    def run(self, *jobs):
        return [outcome[0] for outcome in decode(self.engine, jobs)]

    def entries(self, source, tokens):
        """Each may vote for any source, and none goes on with a word."""
        job = self.job(source, prefix=(*tokens, self.end), recorded=True)
        cells = np.frombuffer(self.run(job)[0].entries, np.int32).reshape(-1, Entry.CELLS).copy()
        cells[:, Entry.SOURCE] = -1
        return cells


@pytest.fixture(scope="module")
def model(t5_small):
    with engine_for(bundle := open_bundle(t5_small), "int8") as engine:
        yield Model(bundle, engine)


def keys(cells):
    return cells.view(np.int8)[..., :KEY] / KEY_SCALE


def masses(model, entries, prefix, similarity):
    """Of each token after the prefix, from the model's probabilities and the entries' votes."""
    [row] = model.entries(NEW, prefix)[-1:]
    first = model.job(NEW, prefix=prefix, max_length=len(prefix) + 1)
    rivals = decode(model.engine, [first.but(beam_size=CANDIDATES, n_best=CANDIDATES)])[0]
    own = {each.tokens[len(prefix)]: np.exp(each.log_probabilities[-1]) for each in rivals}
    found = dict(own)
    for entry, numbers in zip(entries, entries.view(np.float32), strict=True):
        if (cosine := keys(entry) @ keys(row)) > LEAST_COSINE:
            then = zip(entry[Entry.BEST :][:2], numbers[Entry.ROOTS :], strict=True)
            features = {
                Weight.BIAS: 1,
                Weight.COSINE: cosine,
                Weight.OVERLAP: sum(own.get(token, 0) ** 0.5 * root for token, root in then),
                Weight.SIMILARITY: similarity,
                Weight.EXPECTED_THEN: numbers[Entry.EXPECTED],
                Weight.SAME_PREVIOUS: entry[Entry.PREVIOUS] == row[Entry.PREVIOUS],
                Weight.EXPECTED_NOW: np.log(own.get(token := entry[Entry.TOKEN], 0) + FLOOR),
                Weight.SURENESS: max(own.values()),
            }
            vote = np.exp(sum(WEIGHTS[name] * value for name, value in features.items()))
            found[token] = found.get(token, 0) + vote
    return own, found


def test_each_token_is_the_one_with_the_most_probability_and_votes(model):
    entries = model.entries(SOURCE, model.encode(TARGET))
    [found] = model.run(model.job(NEW, datastore=Datastore((entries.tobytes(),), (0.8,))))
    assert found.overruled
    for at, token in enumerate(found.tokens[:-1]):
        own, mixed = masses(model, entries, tuple(found.tokens[:at]), 0.8)
        overruled = token != max(own, key=own.get)
        assert (token, found.overruled >> at & 1) == (max(mixed, key=mixed.get), overruled)
        whole = 1 + sum(mixed.values()) - sum(own.values())
        expected = mixed[token] / whole if overruled else own[token]
        assert np.exp(found.log_probabilities[at]) == pytest.approx(expected, rel=0.1)


def test_a_row_with_no_datastore_or_a_wide_margin_is_the_models_own(model):
    entries = (model.entries(SOURCE, model.encode(TARGET)).tobytes(),)
    [alone] = model.run(model.job(NEW))
    stores = (Datastore(entries, (0.8,)), None, Datastore(entries, (0.8,), 1e6))
    leaning, beside, doubting = model.run(*(model.job(NEW, datastore=each) for each in stores))
    assert beside == doubting == alone
    assert leaning.tokens != alone.tokens
