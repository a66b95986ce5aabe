"""Has a multilingual encoder judge translations, whichever system made them."""

from collections.abc import Sequence

from wordferry.align.aligner import prepare
from wordferry.base.errors import NoAlignerError, WordferryError, quoted
from wordferry.base.results import PairScore, Provenance
from wordferry.base.threads import check_batch, compute
from wordferry.models.embedding import EmbeddingAligner
from wordferry.models.model import AlignerModel


def find_judge(models: Sequence[AlignerModel], name: str) -> AlignerModel:
    for model in models:
        if isinstance(model.aligner, EmbeddingAligner) and name in ("", model.name):
            return model
    which = f" named {quoted(name)}" if name else ""
    raise NoAlignerError(
        f"Judging needs an encoder, and none{which} is loaded. Serve one, such as "
        "sentence-transformers/LaBSE."
    )


async def judge(
    model: AlignerModel, texts: Sequence[tuple[str, str]]
) -> list[PairScore | WordferryError]:
    assert isinstance(model.aligner, EmbeddingAligner)
    check_batch(len(texts))
    size = sum(len(source) + len(target) + 1 for source, target in texts)
    pairs = await compute(lambda: [prepare((a, ()), (b, ())) for a, b in texts], size)
    judged = iter(await model.aligner.judge([p for p in pairs if isinstance(p, tuple)]))
    results = (next(judged) if isinstance(pair, tuple) else pair for pair in pairs)
    origin = Provenance(model.name, model.digest, "", "")
    return [
        r if isinstance(r, WordferryError) else PairScore((), 0, (), origin, r) for r in results
    ]
