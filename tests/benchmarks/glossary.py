"""Whether terms from the references appear, and whether they take the place of the model's words.

An encoder that plays no part in translating draws the terms and judges where they stand.
"""

import random
import re
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from benchmarks import setting
from support.processes import serve
from wordferry.cli.flags import DEFAULT_ENCODER
from wordferry_client import Client, WarningCode

MOST_TERMS = 3  # of a line
CALLERS = 48
KINDS = {
    "nouns and names": lambda term: term[0].isupper(),
    "other words": lambda term: term.islower() and len(term) >= 6,
}


def count(word, text):
    return len(re.findall(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.IGNORECASE))


def align(client, pairs):
    return client.align_batch(pairs, source_language="en", to="de", method="embedding")


def candidates(pair, alignment):
    """Reference words whose links lead to one to three whole words in a row, and only to those."""
    sources, fans = defaultdict(list), Counter(link.source_index for link in alignment.links)
    for link in alignment.links:
        sources[link.target_index].append(link)
    for index, links in sorted(sources.items()):
        source = pair[0][links[0].source_span.start : links[-1].source_span.end]
        target = alignment.target_words[index].text
        if (
            index
            and re.fullmatch(r"[A-Za-z]{4,}(?: [A-Za-z]{3,}){0,2}", source)
            and len(source.split()) == len(links)
            and all(fans[link.source_index] == 1 for link in links)
            and re.fullmatch(r"[^\W\d]{4,}", target)
            and source.lower() != target.lower()
            and count(source, pair[0]) == count(target, pair[1]) == 1
        ):
            yield source, target


def draw(pairs, alignments, wanted):
    generator = random.Random(0)
    for pair, alignment in zip(pairs, alignments, strict=True):
        terms = [term for term in candidates(pair, alignment) if wanted(term[1])]
        yield dict(generator.sample(terms, min(len(terms), MOST_TERMS)))


def linked(alignment, text, phrase):
    """The words of a translation that are linked to a phrase of its source."""
    start, end = re.search(rf"(?<!\w){phrase}(?!\w)", text).span()
    links = (link for link in alignment.links if start <= link.source_span.start < end)
    return {alignment.target_words[link.target_index].text.lower() for link in links}


def at_edge(phrase, text):
    return bool(re.search(rf"^\W*{phrase}\b|\b{phrase}\W*$", text, re.IGNORECASE))


def judge(pair, term, plain, output):
    """`plain` and `output` are a text and its alignment, without the glossary and with it."""
    source, target = term
    own = [w for w in linked(plain[1], pair[0], source) if len(w) > 3 and not count(w, pair[1])]
    return {
        "linked to their source words": target.lower() in linked(output[1], pair[0], source),
        "beside the model's own word": any(count(w, output[0]) >= count(w, plain[0]) for w in own),
        "doubled": count(target, output[0]) > 1,
        "tacked on at an end": at_edge(target, output[0])
        and not at_edge(source, pair[0])
        and not at_edge(target, pair[1])
        and not any(at_edge(re.escape(word), plain[0]) for word in own),
    }


def with_alignments(client, pairs, results):
    texts = [result.text for result in results]
    aligned = align(client, [(pair[0], text) for pair, text in zip(pairs, texts, strict=True)])
    return list(zip(texts, aligned, strict=True))


def measure(client, pairs, glossaries, plain):
    def translate(pair, glossary):
        return client.translate(pair[0], to="de", glossary=glossary)

    with ThreadPoolExecutor(CALLERS) as pool:
        results = list(pool.map(translate, pairs, glossaries))
    outputs = with_alignments(client, pairs, results)
    terms = [(line, term) for line, glossary in enumerate(glossaries) for term in glossary.items()]
    forced = [(line, term) for line, term in terms if not count(term[1], plain[line][0])]
    present = sum(count(term[1], outputs[line][0]) > 0 for line, term in terms)
    verdicts = [judge(pairs[line], term, plain[line], outputs[line]) for line, term in forced]
    code = WarningCode.WARNING_CODE_TERM_UNSURE
    unsure = sum(any(warning.code == code for warning in r.warnings) for r in results)
    return {
        "terms present, no glossary": setting.share(len(terms) - len(forced), len(terms)),
        "terms present": setting.share(present, len(terms)),
        **{
            f"forced terms {name}": setting.share(sum(v[name] for v in verdicts), len(forced))
            for name in verdicts[0]
        },
        "lines with TERM_UNSURE": setting.share(unsure, len(pairs)),
        "BLEU, no glossary": f"{setting.bleu([text for text, _ in plain], pairs):.2f}",
        "BLEU": f"{setting.bleu([text for text, _ in outputs], pairs):.2f}",
    }


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--sentences", type=int, default=1997)
    args = parser.parse_args()
    pairs = setting.spread(setting.ntrex(args.data), args.sentences)
    bundles = [setting.export(args.work, "int8", name) for name in (setting.MODEL, DEFAULT_ENCODER)]
    with serve(*bundles, "--device", "cpu") as server, Client(server.address) as client:
        references = align(client, pairs)
        results = client.translate_batch([english for english, _ in pairs], to="de")
        plain = with_alignments(client, pairs, results)
        columns = [
            measure(client, pairs, list(draw(pairs, references, wanted)), plain)
            for wanted in KINDS.values()
        ]
    setting.print_table(["", *KINDS], [[name, *(c[name] for c in columns)] for name in columns[0]])


if __name__ == "__main__":
    main()
