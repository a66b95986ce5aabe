"""Every operator of our domain. A bundle names them, so none may change its meaning."""

from wordferry.kernels.attention import CROSS_ATTENTION, SELF_ATTENTION, STORE
from wordferry.kernels.embedding import EMBED
from wordferry.kernels.output import CHOOSE
from wordferry.kernels.products import LINEAR, SPARSE_LINEAR
from wordferry.kernels.rows import NORMALIZE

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
