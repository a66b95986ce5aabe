"""Sizes a model's batches from the memory that the GPU has free."""

from wordferry.base.manifest import Manifest
from wordferry.engine.step import Budget

_MOST_ROWS, _LEAST_ROWS = 1024, 16
_TOKENS_PER_ROW = 384  # 128 of the source, and twice that of the target
_ENCODED_PER_ROW = 8
_LEAST_OVERLAPPED = 256  # rows; the host's part of a smaller step is not worth a second batch
_SHARE, _SHARE_ON_DEMAND = 1 / 3, 1 / 16  # of the free memory; the rest is for other models
_LOGIT_BYTES = 32  # for each token: several copies, in an arena that is half empty
_ROW_BYTES = 1_000_000  # of other activations, the encoder's among them


def budgets(
    manifest: Manifest,
    vocabulary: int,
    free: int,
    on_demand: bool,
    rows: int | None = None,
    cache_tokens: int | None = None,
) -> list[Budget]:
    """One or two. The host works on one batch while the GPU runs the other."""
    room = free * (_SHARE_ON_DEMAND if on_demand else _SHARE)

    def budget(count: int) -> Budget:
        tokens = cache_tokens or max(count * _TOKENS_PER_ROW, Budget().tokens)
        return Budget.of(count, tokens, max(count * _ENCODED_PER_ROW, Budget().encoded_tokens))

    def batches(count: int) -> int:
        own = budget(count)
        size = count * (_ROW_BYTES + _LOGIT_BYTES * vocabulary) + _cache_bytes(manifest, own)
        return min(int(room // size), 2 if count >= _LEAST_OVERLAPPED else 1)

    if not rows:
        rows = _MOST_ROWS
        while rows > _LEAST_ROWS and batches(rows) < (2 if rows > _LEAST_OVERLAPPED else 1):
            rows //= 2
    return [budget(rows)] * max(batches(rows), 1)


def _cache_bytes(manifest: Manifest, budget: Budget) -> int:
    if shape := manifest.cache:
        slots = budget.source_slots if shape.recurrent else budget.tokens
        return 4 * shape.layers * shape.heads * shape.head_size * slots
    assert manifest.state
    # A step also gathers its sources' vectors for each row.
    return 16 * (manifest.state.context + manifest.state.attention) * budget.source_slots
