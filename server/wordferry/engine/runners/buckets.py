"""Rounds a step's sizes up to a few, so that a GPU can replay what it has recorded for each."""

_FEW = (8, 32, 128)  # a step takes about as long with any fewer rows than one of these
WIDTHS = (1, 4, 16, 64)  # rows of one sentence
_LEAST_SLOTS = 64


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def row_bucket(count: int, most: int) -> int:
    """For rows and for sentences."""
    for size in _FEW:
        if count <= size:
            return min(size, most)
    return min(power_of_two(count), most)


def width_bucket(width: int) -> int:
    return next(size for size in WIDTHS if width <= size)


def slot_bucket(slots: int, most: int) -> int:
    return min(max(power_of_two(slots), _LEAST_SLOTS), most)


def list_bucket(count: int) -> int:
    """For what most steps have none of, which then costs no kernel."""
    return count and max(power_of_two(count), _FEW[0])


def candidate_bucket(count: int) -> int:
    return count if count == 1 else max(count, _FEW[0])
