"""Chooses the sentences that get a second opinion, within each key's share."""

from collections import defaultdict, deque
from collections.abc import Sequence

from wordferry.translate.llm.second_opinion import WINDOW

_LEAST_HISTORY = 100  # a key with fewer sentences counts as having had so many
_RESERVE = 0.1  # of the share, which only sentences with a warning may use


class Ledger:
    """A sentence's sureness is from 0 to 1, or below 0 if it has a warning."""

    def __init__(self, share: float, below: float) -> None:
        self._share, self._below = share, below
        self._sureness = defaultdict[str, deque[float]](lambda: deque(maxlen=WINDOW))
        self._sent = defaultdict[str, deque[bool]](lambda: deque(maxlen=WINDOW))

    def choose(self, key: str, sureness: Sequence[float]) -> list[int]:
        """The indices of those that go on, of at most a window's worth, the least sure first.

        One that is only unsure must be among the least sure of the window, so that the share does
        not go to whatever comes first.
        """
        history, sent = self._sureness[key], self._sent[key]
        history.extend(sureness)
        sent.extend([False] * len(sureness))
        wanted = sorted((own, at) for at, own in enumerate(sureness) if own < self._below)
        allowed = int(self._share * max(len(history), _LEAST_HISTORY) + 1e-9)
        if not (wanted and allowed):
            return []
        bar, room = sorted(history)[:allowed][-1], allowed - sum(sent)
        reserve = int(_RESERVE * allowed) if self._share < 1 else 0
        chosen: list[int] = []
        for own, at in wanted:
            if len(chosen) < room and (own < 0 or (own <= bar and len(chosen) < room - reserve)):
                chosen.append(at)
                sent[-len(chosen)] = True  # as the batch's last, so that no window has too many
        return chosen
