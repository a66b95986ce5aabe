"""What the front passes on when a second worker writes a dead one's stream again."""

import asyncio

import pytest

from wordferry.base.errors import EngineDownError
from wordferry.serve.pool.dividing import resumed
from wordferry.v1.translation_pb2 import StreamTranslateResponse


def passed_on(first, second):
    pieces = []

    async def write(message):
        pieces.append(message.piece)

    async def scenario():
        take = resumed("StreamTranslate", write)
        for number, piece in [*enumerate(first), *enumerate(second)]:
            ends = {"translation": {}} if (number, piece) == (len(second) - 1, second[-1]) else {}
            await take((number, StreamTranslateResponse(piece=piece, **ends).SerializeToString()))

    asyncio.run(scenario())
    return pieces


def test_the_caller_gets_each_character_once():
    assert passed_on(["a\r\n", "b🎉"], ["a", "\r\nb", "🎉c", "d"]) == ["a\r\n", "b🎉", "c", "d"]


@pytest.mark.parametrize("second", [["Das Heim ist", " alt."], ["Das"]])
def test_another_text_fails_the_stream(second):
    with pytest.raises(EngineDownError):
        passed_on(["Das ", "Haus"], second)
