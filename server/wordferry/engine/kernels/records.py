"""The records that Python shares with the compiled search and slots, in cells of 8 bytes."""

from enum import IntEnum, auto
from typing import cast

from wordferry.engine.backend import MAX_BEAM_SIZE


class Line(IntEnum):
    """The columns of a step's rows, in 32 bits. A sentence's rows lie together."""

    PLACE = 0  # its sentence's, in the batch
    BEAM = auto()  # which of that sentence's hypotheses it is
    PARENT = auto()  # the one that it extends, among those of the position before
    TOKEN = auto()
    POSITION = auto()
    CANDIDATES = auto()  # how many of its best next tokens it wants
    OBSERVED = auto()  # where its cross-attention goes, or −1


class Step(IntEnum):
    """One step's sizes, and then the addresses of its arrays."""

    ROWS = 0
    BEST = auto()  # the most candidates of any row
    BANS = auto()
    PROBES = auto()
    OBSERVED = auto()
    LONGEST = auto()  # of the observed rows' sources
    LINES = auto()  # [row, Line]
    BANNED = auto()  # [ban, (row, token)]: scores minus infinity
    PROBED = auto()  # [probe, (row, token)]: wanted whatever its rank
    BEST_TOKENS = auto()  # [row, best]
    BEST_SCORES = auto()
    PROBE_SCORES = auto()
    ATTENTION = auto()  # [observed, layer × head, longest]
    STATES = auto()  # [row, feature]: what the output layer has read, if the model tells
    WIDEST = auto()  # no address: the most positions of one hypothesis


NO_ROWS = (0, 1, 0, 0, 0, 0)  # the sizes of an empty step


class Leash(IntEnum):
    """How long steps may follow each other with no Python between them."""

    STEPS = 0  # that are left
    PULLED = auto()  # another thread sets it, and the present step is then the last


class Batch(IntEnum):
    """What all the searches of a model share."""

    STEP = 0  # an address, as are the next three
    SENTENCES = auto()  # [place, Sentence]
    NEWS = auto()  # the places whose searches have ended or settled on more tokens
    RULES = auto()  # sequences to suppress, each after its length and whether only as the first
    RULE_COUNT = auto()
    END_TOKEN = auto()
    END_AT_LIMIT = auto()
    STOP_EARLY = auto()
    MOST_ROWS = auto()  # up to which a step takes later tokens of prefixes
    MAPS = auto()  # layers × heads
    NEIGHBOURS = auto()  # an address


class Ending(IntEnum):
    """A finished hypothesis: a live one, and its last token if it has one more."""

    SCORE = 0  # a float
    LENGTH = auto()
    ROW = auto()
    TOKEN = auto()
    LOG_PROBABILITY = auto()  # a float
    REASON = auto()


class Reason(IntEnum):
    CUT = 0
    COMPLETE = auto()
    LOOPED = auto()  # and so has no further token


class Sentence(IntEnum):
    """One search. Python writes the cells up to LIVE, and zeros up to the first total."""

    BEAM_SIZE = 0
    N_BEST = auto()
    MAX_LENGTH = auto()
    MIN_LENGTH = auto()
    MOST_COPIES = auto()
    STREAM = auto()
    SCORED = auto()
    OPENING = auto()  # the start token and the forced ones
    PREFIX = auto()
    SOURCE_LENGTH = auto()
    HEADS = auto()  # that it watches: in its prefix if it has one, and else throughout
    MEMORY = auto()  # an address: see `memory`
    SEEN = auto()  # an address: attention [length, beam or 1 with a prefix, head, source token]
    LENGTH_PENALTY = auto()  # a float, as are the next two
    FLOOR = auto()
    RIVALRY = auto()
    LIVE = auto()  # hypotheses; none once it is done, and −1 if a score was no finite number
    POSITION = auto()
    ENDED = auto()  # the number of ENDINGS, best first
    SETTLED = auto()  # tokens that the best hypothesis is sure to start with
    RIVALS = auto()  # tokens that have been noted
    FIRST_ROW = auto()  # in the present step
    KNOWN_ROWS = auto()  # that step's rows whose next token is given
    FIRST_PROBE = auto()
    TOTALS = auto()  # floats, for each live hypothesis
    ENDINGS = cast(int, TOTALS) + MAX_BEAM_SIZE
    CELLS = ENDINGS + MAX_BEAM_SIZE * len(Ending)


RIVALS = 3  # of one token, at most
NODE = 3  # numbers: a token, its parent's row and its log-probability


def memory(given: int, max_length: int, beam_size: int, n_best: int) -> tuple[int, int, int]:
    """Where the nodes, the answers and the rivals start in a search's numbers of 32 bits.

    First come the `given` ones: the opening, the prefix and the heads. The nodes are
    [length, beam, NODE]. The answers are [hypothesis, (tokens, log-probabilities), length], with
    one to spare.
    """
    answers = given + max_length * beam_size * NODE
    return given, answers, answers + (n_best + 1) * 2 * max_length


class Neighbours(IntEnum):
    """What the datastores of a model's sentences share."""

    STEP = 0  # an address, as is the next
    STORES = auto()  # [place, Store]
    FEATURES = auto()  # of a state; a multiple of KEY
    END_TOKEN = auto()
    ACTIVE = auto()  # how many sentences have a store
    WEIGHTS = auto()  # a float for each Weight


class Store(IntEnum):
    """One sentence's datastore, or zeros."""

    ENTRIES = 0  # an address: [entry, Entry]
    COUNT = auto()
    SIMILARITIES = auto()  # an address: a float for each sentence that the entries are of
    SOURCE = auto()  # an address: the sentence's own tokens
    SOURCE_LENGTH = auto()
    MARGIN = auto()  # as in `Datastore`, in hundredths
    OPENING = auto()  # the position at which the model writes the first token
    RECORDS = auto()  # whether its steps write the entries; otherwise they consult them
    OVERRULED = auto()  # as in `Decoded`


KEY = 64  # bytes


class Entry(IntEnum):
    """One token of a known translation, in numbers of 32 bits after its key."""

    TOKEN = KEY // 4
    PREVIOUS = auto()
    SOURCE = auto()  # a token that a source must have for it to vote; −1 for none, −2 for never
    INNER = auto()  # a float: 1 if the token goes on with a word, and else 0
    EXPECTED = auto()  # a float: the logarithm of the token's probability
    BEST = auto()  # the model's own two best tokens
    ROOTS = cast(int, BEST) + 2  # floats: those of their probabilities
    CELLS = ROOTS + 2


class Weight(IntEnum):
    """What an entry's vote depends on."""

    BIAS = 0
    COSINE = auto()  # of its key and the row's
    OVERLAP = auto()  # of what the model expected there and expects here
    SIMILARITY = auto()  # of the two sources
    EXPECTED_THEN = auto()  # a token that the model knew there teaches it nothing
    SAME_PREVIOUS = auto()
    INNER = auto()
    GOES_ON = auto()  # both of those
    EXPECTED_NOW = auto()  # the logarithm of the token's probability here
    SURENESS = auto()  # the probability of the model's own best token


class Cache(IntEnum):
    """The fused runner's slots. Each cell but the first three is an address."""

    POSITIONS = 0
    GROUPS = auto()  # of slots
    FREE_COUNT = auto()
    FREE_PATHS = auto()
    PATHS = auto()  # [path, position]; a source's path has the number of its place
    TAKEN = auto()  # a bit for each slot
    USERS = auto()  # of each slot: the hypothesis that ends there, and the slots that follow it
    HOLDERS = auto()  # [place, Holder]


class Call(IntEnum):
    """What the fused runner needs for a step with no Python. All but the first are addresses."""

    STATUS = 0  # of a run that has failed
    CACHE = auto()
    STEP = auto()
    TABLE = auto()
    RUN = auto()  # the runtime's function
    ARGUMENTS = auto()  # [RUN_ARGUMENTS], of that


RUN_ARGUMENTS = 8


class Holder(IntEnum):
    """A running sentence's part of the cache. Python writes the first two, and zeros."""

    SOURCE_LENGTH = 0
    RESERVED = auto()  # slots for its hypotheses
    USED = auto()
    NEXT_SLOT = auto()
    POSITION = auto()
    ROWS = auto()  # of its last position
    PATHS = auto()  # of those
    CELLS = cast(int, PATHS) + MAX_BEAM_SIZE
