"""All that one server has loaded."""

from collections.abc import Sequence

from wordferry.align.heads import HeadFinder
from wordferry.align.models import AlignerModel
from wordferry.aligner import Aligner
from wordferry.model import Model
from wordferry.translator import Translator


class Catalog:
    def __init__(self, models: Sequence[Model | AlignerModel]) -> None:
        self.models = tuple(models)
        heads = HeadFinder()
        self.translator = Translator([model for model in models if isinstance(model, Model)], heads)
        aligning = [model for model in models if isinstance(model, AlignerModel)]
        self.aligner = Aligner(self.translator.models, aligning, heads)

    async def warm_up(self) -> None:
        await self.translator.warm_up()
        await self.aligner.warm_up()

    def close(self) -> None:
        self.translator.close()
        self.aligner.close()
