"""Whether tags survive translation, what they cost in BLEU, and how well they are placed."""

import html
import re
from collections import Counter
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np

from benchmarks import setting
from support.processes import serve
from wordferry.text.flow import Mark, Role
from wordferry.translate.links import word_pair
from wordferry.translate.restore import tags
from wordferry.v1.alignment_pb2 import Segment
from wordferry_client import Client, ServerError

SETS = ("dev-eurlex", "dev-glossary")
TAG = re.compile(r"(<[^>]*>)")
WORD = re.compile(r"\w+")


@dataclass
class Tagged:
    text: str
    marks: list[Mark]

    @classmethod
    def read(cls, line):
        text, marks, opened = "", [], []
        for index, part in enumerate(TAG.split(line)):
            if index % 2 == 0:
                text += html.unescape(part)
            elif part.startswith("</"):
                marks[opened[-1]].partner = len(marks)
                marks.append(Mark(len(text), Role.CLOSE, part, partner=opened.pop()))
            elif part.endswith("/>"):
                marks.append(Mark(len(text), Role.POINT, part))
            else:
                opened.append(len(marks))
                marks.append(Mark(len(text), Role.OPEN, part))
        return cls(text, marks)

    def enclosed(self, offsets=None):
        """The words inside each pair, by its opening tag. `offsets` moves the marks."""
        offsets = offsets or [mark.at for mark in self.marks]
        return {
            mark.text: WORD.findall(self.text[offsets[index] : offsets[mark.partner]])
            for index, mark in enumerate(self.marks)
            if mark.role is Role.OPEN
        }


def is_sound(source, output):
    """Well formed, with the same tags, and each bx before its ex if the source has it so."""
    try:
        ElementTree.fromstring(f"<segment>{output}</segment>")
    except ElementTree.ParseError:
        return False

    def closed(line):
        return set(re.findall(r'<bx id="(\w+)"(?=.*<ex id="\1")', line))

    same = Counter(TAG.findall(source)) == Counter(TAG.findall(output))
    return same and closed(source) <= closed(output)


def translate(client, pairs):
    sources = [source for source, _ in pairs]
    plain = [(Tagged.read(source).text, Tagged.read(target).text) for source, target in pairs]
    results = client.translate_batch(sources, to="de", format="xml")
    outputs = ["<" if isinstance(result, ServerError) else result.text for result in results]
    stripped = [Tagged.read(output).text for output in outputs]
    untagged = client.translate_batch([source for source, _ in plain], to="de")
    return {
        "well formed, every tag kept": setting.share(
            sum(map(is_sound, sources, outputs)), len(pairs)
        ),
        "BLEU of the plain text": f"{setting.bleu([r.text for r in untagged], plain):.2f}",
        "BLEU with tags stripped": f"{setting.bleu(stripped, plain):.2f}",
    }


def by_alignment(client, source, text):
    """Where the server would put each mark if it had written this translation."""
    pair = word_pair(source.text, text, source.marks, [])
    sides = [Segment(text=side.text, words=side.words()) for side in pair]
    found = client.align(*sides, to="de", method="attention", soft_matrix=True)
    links = np.array(found.soft_matrix, np.float32).reshape(len(pair[0].spans), -1)
    offsets = {id(mark): at for at, mark in tags.place(source.marks, *pair, links).marks}
    return [offsets[id(mark)] for mark in source.marks]


def by_position(client, source, text):
    """At the edge of a word that is as far into the translation as the mark is into the source."""
    words = list(WORD.finditer(text))
    starts, ends = [0, *(w.start() for w in words)], [*(w.end() for w in words), len(text)]
    return [
        min(
            starts if mark.role is Role.OPEN else ends,
            key=lambda edge: abs(edge / len(text) - mark.at / len(source.text)),
        )
        for mark in source.marks
    ]


def project(client, pairs, place):
    """For each pair of tags around a part of a line: the words it gets, and the reference's."""
    for source, reference in ((Tagged.read(s), Tagged.read(t)) for s, t in pairs):
        right, whole = reference.enclosed(), WORD.findall(source.text)
        inner = [tag for tag, words in source.enclosed().items() if words and words != whole]
        if inner := [tag for tag in inner if right.get(tag)]:
            offsets = place(client, source, reference.text)
            found = Tagged(reference.text, source.marks).enclosed(offsets)
            yield from ((found[tag], right[tag]) for tag in inner)


def accuracy(client, pairs):
    rows = {}
    for name, place in (("alignment", by_alignment), ("relative position", by_position)):
        placed = list(project(client, pairs, place))
        exact = sum(found == right for found, right in placed)
        f1 = np.mean([2 * (Counter(a) & Counter(b)).total() / len(a + b) for a, b in placed])
        rows[f"exactly the right words, by {name}"] = setting.share(exact, len(placed))
        rows[f"word F1, by {name}"] = f"{f1:.3f}"
    return dict(sorted(rows.items()))


def main():
    names = {name: (f"{name}.en", f"{name}.de") for name in SETS}
    args = setting.parser(__doc__, [file for pair in names.values() for file in pair]).parse_args()
    sets = {name: setting.parallel(args.data, "markup", files) for name, files in names.items()}
    bundle = setting.export(args.work, "int8")
    with serve(bundle, "--device", "cpu") as server, Client(server.address) as client:
        columns = [translate(client, pairs) | accuracy(client, pairs) for pairs in sets.values()]
    setting.print_table(["", *SETS], [[name, *(c[name] for c in columns)] for name in columns[0]])


if __name__ == "__main__":
    main()
