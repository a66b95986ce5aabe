"""Finds the models that align a request's languages."""

from collections.abc import Sequence
from dataclasses import dataclass

from wordferry.align.attention import AttentionAligner
from wordferry.base.errors import (
    InvalidFieldError,
    NoAlignerError,
    UnknownLanguagePairError,
    UnknownModelError,
    WordferryError,
    quoted,
    summarize,
)
from wordferry.base.languages import distance
from wordferry.base.results import AlignerVersion, Method
from wordferry.models.gate import Gate
from wordferry.models.links.posteriors import Pair, Posteriors, WordAligner
from wordferry.models.model import AlignerModel, Model
from wordferry.models.router import describe_pairs, find_route
from wordferry.models.routing import Direction, language_tag

_ADVICE = {
    Method.ATTENTION: "a model that translates them, in either direction",
    Method.EMBEDDING: "an encoder such as sentence-transformers/LaBSE",
    Method.STATISTICAL: "a bundle from `wordferry train aligner`",
}


@dataclass(frozen=True, slots=True)
class Chosen:
    """A WordAligner for the request's direction, whichever its model has."""

    version: AlignerVersion
    aligner: WordAligner
    gate: Gate
    swapped: bool = False

    async def align(self, pairs: Sequence[Pair]) -> Sequence[Posteriors | WordferryError]:
        if not self.swapped:
            return await self.aligner.align(pairs)
        results = await self.aligner.align([(target, source) for source, target in pairs])
        return [r.swapped() if isinstance(r, Posteriors) else r for r in results]


class Chooser:
    def __init__(self, translating: Sequence[Model], aligning: Sequence[AlignerModel]) -> None:
        self._translating = translating
        self._aligning = aligning

    def choose(self, direction: Direction, method: Method, names: Sequence[str]) -> list[Chosen]:
        """One model for each method that is wanted and has any. `direction.model` is preferred."""
        source = language_tag("source_language", direction.source) if direction.source else ""
        target = language_tag("target_language", direction.target) if direction.target else ""
        self._check_names(names)
        wanted = [m for m in _ADVICE if method in (m, Method.COMBINED)]
        translating = [m for m in self._translating if not names or m.name in names]
        translating.sort(key=lambda model: model.name != direction.model)
        aligning = [m for m in self._aligning if not names or m.name in names]
        embedding, statistical = (
            [model for model in aligning if model.method is kind and kind in wanted]
            for kind in (Method.EMBEDDING, Method.STATISTICAL)
        )
        chosen = [Chosen(_version(model), model.aligner, model.gate) for model in embedding[:1]]
        if target and Method.ATTENTION in wanted:
            attending = [model for model in translating if model.heads]
            chosen = self._attention(attending, source, target) + chosen
        tagged = [model for model in statistical if model.languages]
        if target and (found := _statistical(tagged, source, target)):
            chosen += found
        elif names or not chosen:  # nothing shows that it suits these languages, so only as asked
            others = [model for model in statistical if not (target and model.languages)]
            chosen += _statistical(others, source, target) if len(others) == 1 else []
        if chosen:
            return chosen
        if not target and (len(statistical) > 1 or (translating and Method.ATTENTION in wanted)):
            raise InvalidFieldError("target_language", 'is required; give a tag such as "de".')
        if target and Method.ATTENTION in wanted:
            for blind in self._attention(translating, source, target):
                raise self._no_attention(blind.version.model)
        raise self._no_aligner(source, target, wanted, names)

    def _check_names(self, names: Sequence[str]) -> None:
        loaded = [m.name for m in self._translating]
        loaded += [m.name for m in self._aligning if m.name not in loaded]
        for name in names:
            if name not in loaded:
                raise UnknownModelError(
                    f"No loaded model is named {quoted(name)}. Loaded: {summarize(loaded)}."
                )

    def _attention(self, models: Sequence[Model], source: str, target: str) -> list[Chosen]:
        for swapped, languages in enumerate(
            [(source, target), (target, source)][: 1 + bool(source)]
        ):
            try:
                route = find_route(models, Direction(*languages))
            except UnknownLanguagePairError:
                continue
            version = AlignerVersion(Method.ATTENTION, route.model.name, route.model.digest)
            return [Chosen(version, AttentionAligner(route), route.model.gate, bool(swapped))]
        return []

    def _no_attention(self, name: str) -> NoAlignerError:
        [model] = [model for model in self._translating if model.name == name]
        problem = f"{name} is {model.family.description}: it has no attention"
        if model.aligner:
            return NoAlignerError(f"{problem}. Use the statistical method.")
        return NoAlignerError(
            f"{problem}, so it cannot align. Serve a model from `wordferry train attention-rnn` or "
            f"`transformer`, or {_ADVICE[Method.STATISTICAL]}."
        )

    def _no_aligner(
        self, source: str, target: str, wanted: Sequence[Method], names: Sequence[str]
    ) -> NoAlignerError:
        attending = [model for model in self._translating if model.heads]
        loaded = [f"attention for {describe_pairs([model.info() for model in attending])}"] * bool(
            attending
        )
        for model in self._aligning:
            pair = f" for {'→'.join(model.languages)}" if model.languages else ""
            loaded.append(f"{model.method.name.lower()}{pair}")
        who = "None of the named models" if names else "No loaded model"
        how = f" by the {wanted[0].name.lower()} method" if len(wanted) == 1 else ""
        what = f"{source or '?'}→{target}" if target else "words"
        return NoAlignerError(
            f"{who} aligns {what}{how}. Loaded: {'; '.join(loaded) or 'none'}. Serve "
            f"{', or '.join(_ADVICE[method] for method in wanted)}."
        )


def _statistical(models: Sequence[AlignerModel], source: str, target: str) -> list[Chosen]:
    for model in models:
        for swapped, asked in enumerate([(source, target), (target, source)]):
            pairs = zip(asked, model.languages or (), strict=False)
            if all(not tag or distance(tag, trained, True) is not None for tag, trained in pairs):
                return [Chosen(_version(model), model.aligner, model.gate, bool(swapped))]
    return []


def _version(model: AlignerModel) -> AlignerVersion:
    return AlignerVersion(model.method, model.name, model.digest)
