"""Makes a `Model` of a language model, so that it is routed to and admitted as any other is."""

import hashlib

from wordferry.base import manifest
from wordferry.base.languages import region
from wordferry.base.meter import QueueLimits
from wordferry.base.sources import LLM
from wordferry.models.gate import Gate
from wordferry.models.llm.backend import LlmBackend
from wordferry.models.llm.prompt import Prompt
from wordferry.models.model import LLM_FAMILY, Family, Model
from wordferry.models.phrase.words import WordTokenizer

_LONGEST = 400  # words and marks; a longer sentence goes in clauses
_FAMILY = Family("a language model", manifest.TranslatingManifest, None, None, graphs=False)


def llm_model(name: str, prompt: Prompt, backend: LlmBackend, limits: QueueLimits) -> Model:
    """Its weights are out of sight, so its digest is of its name and its prompt."""
    sources = {t: manifest.SourceLanguage((), ()) for t in prompt.languages if not region(t)}
    targets = dict.fromkeys(prompt.languages, manifest.TargetLanguage())
    described = manifest.TranslatingManifest(
        name=name,
        family=LLM_FAMILY,
        origin=manifest.Origin(name.removeprefix(LLM)),
        files={},
        languages=(manifest.LanguageGroup(sources, targets),),
        limits=manifest.Limits(_LONGEST, _LONGEST),
        decoding=manifest.Decoding(0, 0, beam_size=1),
    )
    digest = "sha256:" + hashlib.sha256(f"{name} {prompt.digest}".encode()).hexdigest()
    running, words = ("remote", "", Gate(backend, limits), backend.close), WordTokenizer()
    return Model(name, _FAMILY, digest, *running, described, words, words, backend, prompt=prompt)
