"""Every operator of our domain. A bundle names them, so none may change its meaning."""

from wordferry.engine.kernels.attention import CROSS_ATTENTION, SELF_ATTENTION, STORE
from wordferry.engine.kernels.embedding import EMBED
from wordferry.engine.kernels.matmul import LINEAR, SPARSE_LINEAR
from wordferry.engine.kernels.output import CHOOSE
from wordferry.engine.kernels.rows import NORMALIZE

OPERATORS = (
    EMBED,
    NORMALIZE,
    LINEAR,
    SPARSE_LINEAR,
    STORE,
    SELF_ATTENTION,
    CROSS_ATTENTION,
    CHOOSE,
)
