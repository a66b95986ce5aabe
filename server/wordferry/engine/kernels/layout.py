"""What the operators, the graphs that use them and the runner agree on."""

from enum import IntEnum

DOMAIN = "wordferry"
LANES = 16  # of 32 bits, in a vector; a head is padded to a multiple
PANEL = 64  # output columns that are stored together; every other width is padded to a multiple


class Field(IntEnum):
    """The columns of `table`, which has a line for each row. A path lists cache slots."""

    TOKEN = 0
    POSITION = 1
    PATH = 2  # of the row's own sentence or hypothesis
    LENGTH = 3
    SOURCE_PATH = 4
    SOURCE_LENGTH = 5
    OBSERVED = 6  # where its cross-attention goes, or −1
    CANDIDATES = 7  # how many best tokens it wants


class Norm(IntEnum):
    NONE = 0
    RMS = 1
    LAYER = 2


def padded(size: int, multiple: int = PANEL) -> int:
    return -(-size // multiple) * multiple


def attention_width(heads: int, head_size: int) -> int:
    return padded(heads * padded(head_size, LANES))
