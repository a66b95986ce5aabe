"""Every operator of our domain. A bundle names them, so none may change its meaning."""

from wordferry.engine.kernels.attention import CROSS_ATTENTION, SELF_ATTENTION, STORE
from wordferry.engine.kernels.embedding import EMBED
from wordferry.engine.kernels.matmul import LINEAR
from wordferry.engine.kernels.output import CHOOSE
from wordferry.engine.kernels.recurrence import RECUR
from wordferry.engine.kernels.rows import NORMALIZE
from wordferry.engine.kernels.shortlist import CHOOSE_LISTED
from wordferry.engine.kernels.sparse import SPARSE_LINEAR

OPERATORS = (
    EMBED,
    NORMALIZE,
    LINEAR,
    SPARSE_LINEAR,
    STORE,
    SELF_ATTENTION,
    CROSS_ATTENTION,
    RECUR,
    CHOOSE,
    CHOOSE_LISTED,
)
