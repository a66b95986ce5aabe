"""Looks for files whose reading takes more than linear time, and lists each that it finds.

In a file of each format, one or two random stretches are repeated, a few times and then many. A
catalogue is also given as the existing translation of its own first version.
"""

import argparse
import random
import resource
import signal
import time
from contextlib import suppress

from support import shapes
from wordferry.base.errors import InputError

_SHORT, _LONG = 4000, 32_000  # characters
_NOTICED, _PATIENCE = 0.25, 4  # seconds


def pumped(tokens, stretches, size):
    """A repeated number counts up, so that keys differ."""
    times = size // sum(len("".join(tokens[a:b])) for a, b in stretches) + 1
    parts, done = [], 0
    for start, end in stretches:
        parts += tokens[done:start]
        for turn in range(times):
            parts += [t + str(turn) * (t[:3] == "cat" and t != "cat") for t in tokens[start:end]]
        done = end
    return "".join([*parts, *tokens[done:]])


def stretches_of(tokens, chance):
    """Half of them start and end before the same sign, and so tend to be whole elements."""
    found, done = [], 0
    for _ in range(chance.choice([1, 1, 2])):
        if done < len(tokens):
            start = chance.randrange(done, min(done + 60, len(tokens)) if done else len(tokens))
            ends = range(start + 1, min(start + 90, len(tokens) + 1))
            alike = [end for end in ends[:-1] if tokens[end] == tokens[start]]
            done = chance.choice(alike[:6] if alike and chance.random() < 0.5 else ends[:5])
            found.append((start, done))
    return found


def seconds(name, source, previous):
    began = time.perf_counter()
    signal.alarm(_PATIENCE)
    with suppress(InputError, TimeoutError):
        shapes.translated(
            name,
            shapes.packed(name, source),
            target=shapes.target_for(name),
            previous=previous.encode(),
        )
    signal.alarm(0)
    return time.perf_counter() - began


def time_out(*_):
    raise TimeoutError


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("anything", nargs="?")
    parser.add_argument("--name", action="append", choices=shapes.NAMES)
    parser.add_argument("--seconds", type=float, default=60, help="for each format")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    signal.signal(signal.SIGALRM, time_out)
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    for name in args.name or shapes.NAMES:
        chance, tokens, tried = random.Random(args.seed), shapes.tokens(name), 0
        plain, end = "".join(tokens), time.monotonic() + args.seconds
        stood = b""
        if name in shapes.CATALOGUES:
            stood = shapes.translated(name, plain.encode(), target=shapes.target_for(name))[0]
        while time.monotonic() < end:
            as_target, tried = stood and chance.random() < 0.5, tried + 1
            own = shapes.split(stood.decode()) if as_target else tokens
            stretches, taken = stretches_of(own, chance), [0.0]
            for size in (_SHORT, _LONG):
                text = pumped(own, stretches, size)
                taken.append(seconds(name, *((plain, text) if as_target else (text, ""))))
            if taken[2] > _NOTICED and taken[2] > min(2.5 * taken[1] * _LONG / _SHORT, _PATIENCE):
                shown = ["".join(own[a - 4 : a]) + "⟦" + "".join(own[a:b]) for a, b in stretches]
                print(name, "target" if as_target else "source", f"{taken[2]:.1f} s", shown)
        print(f"{name}: {tried:,} files were tried.", flush=True)


if __name__ == "__main__":
    main()
