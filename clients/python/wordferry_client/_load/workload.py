"""Which calls a load test makes, and what each one's answer counts for."""

import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field

from wordferry_client import ServerError, TranslateOptions, Translation
from wordferry_client._methods import AsyncMethods

KINDS = ("unary", "stream", "align")

Pair = tuple[str, str]  # a text, and a translation of it for aligning


@dataclass(slots=True)
class Sample:
    """One call. Times are those of `time.monotonic`."""

    kind: str
    scheduled: float
    ended: float = 0.0
    first_piece: float | None = None
    error: ServerError | None = None
    sentences: int = 0
    tokens: int = 0  # of the translation


@dataclass(frozen=True, slots=True)
class Workload:
    pairs: Sequence[Pair]
    to: str
    mix: Mapping[str, float] = field(default_factory=lambda: {"unary": 1.0})
    options: TranslateOptions = field(default_factory=TranslateOptions)
    timeout: float | None = 30.0
    seed: int = 0

    def calls(self) -> Iterator[tuple[str, Pair]]:
        """For ever, in shuffled passes: a file's neighbouring lines are often alike."""
        generator = random.Random(self.seed)
        kinds, weights = list(self.mix), list(self.mix.values())
        translated = [pair for pair in self.pairs if pair[1]]
        texts, pairs = _passes(self.pairs, generator), _passes(translated, generator)
        while True:
            [kind] = generator.choices(kinds, weights)
            yield kind, next(pairs if kind == "align" else texts)

    async def send(self, client: AsyncMethods, kind: str, pair: Pair, scheduled: float) -> Sample:
        sample = Sample(kind, scheduled)
        try:
            if kind == "align":
                await self._align(client, pair)
                sample.sentences = 1
            else:
                result = await (
                    self._stream(client, pair[0], sample)
                    if kind == "stream"
                    else self.translate(client, pair[0])
                )
                sample.sentences, sample.tokens = len(result.sentences), result.target_token_count
        except ServerError as error:  # a copy, which does not keep the call's frames
            sample.error = ServerError(error.code, error.reason, error.message)
        sample.ended = time.monotonic()
        return sample

    async def translate(self, client: AsyncMethods, text: str) -> Translation:
        return await client.translate(text, to=self.to, timeout=self.timeout, **self.options)

    async def _stream(self, client: AsyncMethods, text: str, sample: Sample) -> Translation:
        result = Translation()
        stream = client.translate_stream(text, to=self.to, timeout=self.timeout, **self.options)
        async with aclosing(stream):
            async for message in stream:
                sample.first_piece = sample.first_piece or time.monotonic()
                result = message.translation
        return result

    async def _align(self, client: AsyncMethods, pair: Pair) -> None:
        source, model = self.options.get("source_language"), self.options.get("model")
        await client.align(
            *pair, to=self.to, source_language=source, model=model, timeout=self.timeout
        )


def _passes(pairs: Sequence[Pair], generator: random.Random) -> Iterator[Pair]:
    while pairs:
        yield from generator.sample(pairs, len(pairs))
