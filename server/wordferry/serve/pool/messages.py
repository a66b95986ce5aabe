"""What the front and a worker say to each other."""

from typing import NamedTuple

from wordferry.base.meter import Load, Pace, Tally

HEARTBEAT_SECONDS = 0.25
BUSY_REPORT_SECONDS = 0.05  # admission goes by these reports


class Order(NamedTuple):
    """What a worker must know of the call that it works for."""

    catalog: int  # the number of the models that the call began with
    request_id: str
    deadline: float
    key: str
    admitted: bool  # by the front's gates
    divided: bool  # whether other workers have other items of it
    helpers: int  # workers that it may spread its sentences over


class ModelReport(NamedTuple):
    load: Load
    pace: Pace
    tally: Tally | None  # since the last report, if it has done anything


Report = dict[int, ModelReport]  # by key, for the models that a worker has loaded
