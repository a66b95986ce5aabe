"""What int8 costs in BLEU against fp32, for t5-small."""

from benchmarks import setting
from support.processes import serve
from wordferry_client import Client

LANGUAGES = {"de": "deu", "fr": "fra", "ro": "ron"}
BEAMS = (1, 4)


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--precision", nargs="+", default=["fp32", "int8"])
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=["de"])
    args = parser.parse_args()
    corpora = {
        language: setting.ntrex(args.data, LANGUAGES[language]) for language in args.languages
    }
    cells = [(language, beam) for language in corpora for beam in BEAMS]
    rows = []
    for precision in args.precision:
        bundle, scores = setting.export(args.work, precision), []
        flags = ("--device", "cpu", "--workers", 2)
        with serve(bundle, *flags) as server, Client(server.address) as client:
            for language, beam in cells:
                sentences = [english for english, _ in corpora[language]]
                results = client.translate_batch(sentences, to=language, beam=beam)
                scores.append(setting.bleu([result.text for result in results], corpora[language]))
                setting.note(f"{precision}, {language}, beam {beam}: {scores[-1]:.2f}")
        rows.append([precision, *(f"{score:.2f}" for score in scores)])
    setting.print_machine("sacrebleu")
    setting.print_table(["BLEU", *(f"{language}, beam {beam}" for language, beam in cells)], rows)


if __name__ == "__main__":
    main()
