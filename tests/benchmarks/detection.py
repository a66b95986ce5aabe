"""How often the language of an NTREX line is detected rightly, whole and by its first words."""

from benchmarks import setting
from wordferry.text.detection import detect
from wordferry.text.flow import Flow

FILES = {"arb": "ar", "deu": "de", "fra": "fr", "hin": "hi", "jpn": "ja", "kor": "ko", "ron": "ro"}
FILES |= {"por-BR": "pt", "rus": "ru", "spa": "es", "tha": "th", "zho-CN": "zh-Hans"}


def main():
    args = setting.parser(__doc__).parse_args()
    lines = {
        tag: [text for _, text in setting.ntrex(args.data, name)] for name, tag in FILES.items()
    }
    lines["en"] = [text for text, _ in setting.ntrex(args.data)]
    rows = []
    for name, weights in (("none", {}), ("these thirteen", dict.fromkeys(lines, 1.0))):
        for words in (None, 3):
            right = {
                tag: sum(
                    found.language == tag
                    for text in texts
                    for found in detect([Flow.plain(" ".join(text.split()[:words]))], weights)[:1]
                )
                / len(texts)
                for tag, texts in lines.items()
            }
            worst, mean = min(right, key=right.get), sum(right.values()) / len(right)
            rows.append([name, words or "all", f"{mean:.1%}", f"{right[worst]:.1%} ({worst})"])
    setting.print_table(["languages on offer", "words", "right", "the worst language"], rows)


if __name__ == "__main__":
    main()
