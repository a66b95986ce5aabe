"""The language models of one process. A worker's questions go through the front.

So one process holds the connections, the bound on questions in flight and each key's share.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, cast

from wordferry.base.errors import InputError, quoted
from wordferry.base.sources import LLM
from wordferry.models.language_model import llm_model
from wordferry.models.llm.backend import Complete, LlmBackend
from wordferry.models.llm.messages import Question, Reply
from wordferry.models.llm.prompt import Prompt
from wordferry.models.model import Model
from wordferry.models.router import Router
from wordferry.service.config import Config
from wordferry.service.escalation import Ledger

Front = Callable[..., Awaitable[Any]]  # calls a method of the front's LanguageModels, by its name


class LanguageModels:
    def __init__(self, config: Config, front: Front | None = None) -> None:
        self._config, self._front = config, front
        self._models: dict[str, Model] = {}
        self._closers: list[Callable[[], Awaitable[None]]] = []
        self._ledger = Ledger(config.escalate_share, config.escalate_below)

    def model(self, name: str) -> Model:
        """By its name with `llm:`. Nothing is sent until a call needs it."""
        if name not in self._models:
            config, own = self._config, name.removeprefix(LLM)
            if not (own.strip() and own.isprintable()):
                raise InputError(f"{quoted(name)} names no model. Write llm:NAME.")
            prompt = Prompt.choose(own, str(config.llm_prompt or ""))
            complete = partial(self._front, "ask", name) if self._front else self._client(own)
            backend = LlmBackend(complete, config.llm_concurrency, config.max_queue)
            self._models[name] = llm_model(name, prompt, backend, config.limits)
        return self._models[name]

    def check(self, names: Iterable[str]) -> None:
        """Refuses a wrong setting before any other model is fetched."""
        for name in filter(None, [*names, self._config.escalate]):
            self.model(name)

    @cached_property
    def second(self) -> Model | None:
        """The one that gives second opinions."""
        return self.model(self._config.escalate) if self._config.escalate else None

    @cached_property
    def second_router(self) -> Router:
        return Router([self.second.info()] if self.second else [])

    async def ask(self, name: str, question: Question, deadline: float) -> Reply:
        return await cast(LlmBackend, self.model(name).backend).ask(question, deadline)

    async def choose(self, key: str, sureness: Sequence[float]) -> list[int]:
        if self._front:
            return [*await self._front("choose", key, sureness)]
        return self._ledger.choose(key, sureness)

    async def close(self) -> None:
        for close in self._closers:
            await close()

    def _client(self, model: str) -> Complete:
        from wordferry.models.llm.server import LlmServer  # which loads aiohttp

        if not self._config.llm_url:
            raise InputError(
                f"llm:{model} needs the address of its server, as in --llm-url "
                "http://localhost:11434/v1."
            )
        server = LlmServer(self._config.llm_url, model, self._config.llm_timeout)
        self._closers.append(server.close)
        return server.complete
