"""A toy language pair whose links are known."""

import random
import string


def toy_corpus(count, seed=0, lengths=(3, 9), dictionary=None):
    """(source words, target words, links). The target swaps the first two words."""
    dictionary = dictionary or _dictionary()
    generator, pairs = random.Random(seed), []
    for _ in range(count):
        source = generator.sample(sorted(dictionary), generator.randint(*lengths))
        order = [1, 0, *range(2, len(source))]
        links = {(i, j) for j, i in enumerate(order)}
        pairs.append((source, [dictionary[source[i]] for i in order], links))
    return pairs


def _dictionary():
    generator = random.Random(0)
    words = ["".join(generator.choices(string.ascii_lowercase, k=6)) for _ in range(80)]
    return dict(zip(words[::2], words[1::2], strict=True))


def pharaoh(links):
    return " ".join(f"{i}-{j}" for i, j in sorted(links))


def pairs_file(path, pairs):
    path.write_text("".join(f"{' '.join(a)} ||| {' '.join(b)}\n" for a, b, _ in pairs))
    return path


def links_of(alignment):
    return {(link.source_index, link.target_index) for link in alignment.links}
