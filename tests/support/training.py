"""A toy reordering task, and the commands that train on it."""

import random

FAMILIES = ("transformer", "rnn", "attention-rnn")
WORDS = {
    **{"cat": "kato", "dog": "hundo", "bird": "birdo", "fish": "fiso", "horse": "cevalo"},
    **{"house": "domo", "tree": "arbo", "sun": "suno", "moon": "luno", "water": "akvo"},
}
UNSEEN = 50
STEPS = {"transformer": 200, "rnn": 250, "attention-rnn": 200}


def reversing(count=2000):
    """Distinct (source, target) pairs. The target has the words' translations, last one first."""
    generator, sources = random.Random(0), {}
    while len(sources) < count:
        sources[tuple(generator.sample(sorted(WORDS), generator.randint(2, 4)))] = None
    shuffled = generator.sample(list(sources), count)
    return [(" ".join(words), " ".join(WORDS[w] for w in words[::-1])) for words in shuffled]


def side_flags(source, target, flags):
    """--source and --target, less those that `flags` has, since a command takes each once."""
    sides = {"--source": source, "--target": target}
    return [part for side in sides.items() if side[0] not in flags for part in side]


def write_sides(folder, pairs, name="corpus", languages=("en", "eo")):
    """Returns the paths of the source and of the target."""
    paths = [folder / f"{name}.{language}" for language in languages]
    for path, lines in zip(paths, zip(*pairs, strict=True), strict=True):
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return paths


def train_arguments(family, folder, *flags):
    """Trains into folder/family, on all but the first `UNSEEN` pairs. Later flags win."""
    source, target = write_sides(folder, reversing()[UNSEEN:])
    return [
        *("train", family, *side_flags(source, target, flags), "--from", "en", "--to", "eo"),
        *("--out", folder / family),
        *("--batch-tokens", 160, "--warmup", 10, "--learning-rate", 0.003),
        *("--threads", 1, "--device", "cpu", "--mixed-precision", "off", "--optimizer", "adam"),
        *flags,
    ]


def reference_arguments(family, folder):
    """Enough to learn the task."""
    flags = ["--steps", STEPS[family], "--validate-every", 50, "--dropout", 0.05]
    if family == "transformer":
        return train_arguments(family, folder, *flags, "--optimizer", "muon")
    return train_arguments(family, folder, *flags, "--precision=int8", "--precision=fp16")
