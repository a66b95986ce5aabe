"""Divides something that the server has little of among the API keys."""


def has_room(own: int, others: int, total: int, shared: bool) -> bool:
    """A key may hold half of what the others leave, so there is always some for the next one.

    `own` includes what it asks for. Where nothing is `shared`, the one caller may have it all.
    """
    return own <= (total - others) // (1 + shared)
