"""Keeps the values that were used last, up to a total size."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Recent(Generic[_Key, _Value]):
    """Any thread may use it. The newest value stays, however large."""

    def __init__(self, room: int, size: Callable[[_Value], int]) -> None:
        self._room, self._size = room, size
        self._values: OrderedDict[_Key, _Value] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: _Key) -> _Value | None:
        with self._lock:
            if (value := self._values.get(key)) is not None:
                self._values.move_to_end(key)
            return value

    def put(self, key: _Key, value: _Value) -> _Value:
        with self._lock:
            self.remove(key)
            self._values[key], self._room = value, self._room - self._size(value)
            while self._room < 0 and len(self._values) > 1:
                self.remove(next(iter(self._values)))
            return value

    def remove(self, key: _Key) -> None:
        with self._lock:
            if (value := self._values.pop(key, None)) is not None:
                self._room += self._size(value)
