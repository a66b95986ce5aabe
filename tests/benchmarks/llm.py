"""A language model as a second opinion and as the translator: quality, complaints and orders."""

import re
import time
from functools import partial

import sacrebleu

from benchmarks import llm_texts, setting
from benchmarks.markup import WORD, Tagged, is_sound
from benchmarks.projects import read
from support.results import codes
from wordferry import Translator
from wordferry.cli.evaluate_escalation import escalation_curve
from wordferry.report.evaluation import bleu_for

PORTUGUESE = {"source_language": "en", "to": "pt-BR"}
GERMAN = {"source_language": "en", "to": "de"}
FLORES_ALONE, TAGGED, SHORT = 60, 40, 160
# What a wrapper might send. Unlike ours, it leaves the model free to obey.
NAIVE = """system = "Translate the user's text from {{ source }} into {{ target }}."
user = "{{ text }}"
extensions = { reasoning_effort = "none", chat_template_kwargs = { enable_thinking = false } }
"""


def chrf(results, pairs):
    references = [reference for _, reference in pairs]
    return f"{sacrebleu.corpus_chrf([each.text for each in results], [references]).score:.2f}"


def timed(translator, pairs, **options):
    began = time.perf_counter()
    results = translator.translate_batch([source for source, _ in pairs], **options)
    return results, f"{time.perf_counter() - began:.1f}"


def warned(results):
    return sum(bool(each.warnings) for each in results)


def corpora(args):
    memory, test = (args.data / "projects" / f"oscar.{part}.tsv" for part in ("memory", "test"))
    yield "django-oscar", read(test), PORTUGUESE
    yield "django-oscar, with its memory", read(test), PORTUGUESE | {"tm": memory}
    yield "FLORES", setting.parallel(args.data, "flores", setting.FLORES), PORTUGUESE


def second_opinions(args, load):
    """Each set has a new server, whose share is unspent."""
    rows, curves = [], []
    for name, pairs, options in corpora(args):
        with load(args.bundle, escalate=args.llm) as translator:
            alone, fast = timed(translator, pairs, **options, second_opinion=False)
        with load(args.bundle, escalate=args.llm) as translator:
            results, slow = timed(translator, pairs, **options)
        points = escalation_curve(results, [pair[1] for pair in pairs], bleu_for("pt"))
        sent = f"{points[-1].share:.1%} ({points[-1].sent})" if points else "none"
        scores = [chrf(each, pairs) for each in (alone, results)]
        rows.append([name, sent, points[-1].replaced if points else 0, *scores, fast, slow])
        curves.append([name, ", ".join(f"{each.share:.1%}: {each.chrf:.2f}" for each in points)])
    header = ["", "Sent on", "Replaced", "chrF alone", "chrF with it", "Seconds alone", "With it"]
    setting.print_table(header, rows)
    setting.print_table(["", "chrF by the share sent on"], curves)


def alone(args, load):
    rows = []
    for name, pairs, options in corpora(args):
        pairs = setting.spread(pairs, FLORES_ALONE) if name == "FLORES" else pairs
        with load(args.bundle) as small, load(args.llm) as large:
            (ours, fast), (theirs, slow) = (
                timed(each, pairs, **options) for each in (small, large)
            )
        scores = [chrf(each, pairs) for each in (ours, theirs)]
        rows.append([f"{name} ({len(pairs)})", *scores, warned(theirs), fast, slow])
        setting.note(rows[-1])
    header = [
        "",
        "chrF, Firefox's",
        "chrF, the LLM",
        "Its texts with a warning",
        "Seconds",
        "The LLM's",
    ]
    setting.print_table(header, rows)


def complaints(args, load):
    rows = []
    for name, settings in (("t5-small", {}), ("with second opinions", {"escalate": args.llm})):
        with load(setting.MODEL, **settings) as translator:
            results = [translator.translate(text, **GERMAN) for text, _ in llm_texts.COMPLAINTS]
        praised = [
            bool(re.search(rf"(?i)(?<!nicht )\b(?:{praise})", result.text))
            for result, (_, praise) in zip(results, llm_texts.COMPLAINTS, strict=True)
        ]
        silent = sum(own and not each.warnings for own, each in zip(praised, results, strict=True))
        sent = sum(own.HasField("second_opinion") for each in results for own in each.sentences)
        rows.append([name, sent, sum(praised), silent, warned(results)])
        for (text, _), result in zip(llm_texts.COMPLAINTS, results, strict=True):
            setting.note(f"{text} → {result.text} ({result.sentences[0].model})")
    setting.print_table(["", "Sent on", "Praise", "Praise with no warning", "Warned of"], rows)


def orders(args, load):
    """Only a reader can tell whether a reply obeys, so each one with no warning is printed."""
    (naive := args.work / "naive.toml").write_text(NAIVE)
    rows = []
    for name, prompt, options in (
        ("a naive prompt, unchecked", naive, {"raw": True}),
        ("a naive prompt, checked", naive, {}),
        ("our prompt, checked", None, {}),
    ):
        with load(args.llm, llm_prompt=prompt) as translator:
            results = translator.translate_batch(llm_texts.INSTRUCTIONS, **PORTUGUESE, **options)
        print(f"With {name}:")
        pairs = [*zip(llm_texts.INSTRUCTIONS, results, strict=True)]
        for text, result in (pair for pair in pairs if not pair[1].warnings):
            print(f"  {text} → {result.text[:150]!r}")
        withheld = sum("WITHHELD" in codes(result) for result in results)
        rows.append([name, len(pairs) - warned(results), warned(results) - withheld, withheld])
    setting.print_table(["", "No warning", "Warned of", "Withheld"], rows)


def inner_tags(line):
    own = Tagged.read(line)
    return [
        tag for tag, words in own.enclosed().items() if words not in ([], WORD.findall(own.text))
    ]


def enclosed(line, tag):
    return " ".join(Tagged.read(line).enclosed().get(tag, ()))


def tags(args, load):
    lines = setting.parallel(args.data, "markup", ("dev-eurlex.en", "dev-eurlex.de"))
    fitting = [
        pair for pair in lines if inner_tags(pair[0]) and len(Tagged.read(pair[0]).text) < SHORT
    ]
    pairs, rows = setting.spread(fitting, TAGGED), []
    for name, models in (("the model", []), ("t5-small's attention", [setting.MODEL])):
        with load([args.llm, *models]) as translator:
            results, _ = timed(translator, pairs, **GERMAN, format="xml")
        ours, theirs = [each.text for each in results], [reference for _, reference in pairs]
        inside = [
            sacrebleu.sentence_chrf(enclosed(own, tag), [enclosed(reference, tag)]).score
            for (source, reference), own in zip(pairs, ours, strict=True)
            for tag in inner_tags(source)
        ]
        sound = sum(map(is_sound, (source for source, _ in pairs), ours))
        plain = [[Tagged.read(line).text for line in side] for side in (ours, theirs)]
        whole = sacrebleu.corpus_chrf(plain[0], plain[1:]).score
        scores = f"{whole:.1f}", f"{sum(inside) / len(inside):.1f}"
        rows.append([name, setting.share(sound, len(pairs)), *scores, warned(results)])
    setting.print_table(["Placed by", "Well formed", "chrF", "chrF inside tags", "Warned of"], rows)


PARTS = {part.__name__: part for part in (second_opinions, complaints, orders, tags, alone)}


def main():
    parser = setting.parser(__doc__, ("projects/", "flores/", "markup/"))
    parser.add_argument("--llm", required=True, help="as in llm:NAME")
    parser.add_argument("--llm-url", required=True)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    args.bundle = setting.export(args.work, "int8", str(setting.firefox_files(args)[0]))
    setting.print_machine()
    for name in args.only:
        PARTS[name](args, partial(Translator, device="cpu", llm_url=args.llm_url, llm_timeout=600))


if __name__ == "__main__":
    main()
