"""What int8 costs in BLEU against fp32, in each of t5-small's languages."""

from benchmarks import setting
from support.processes import serve
from wordferry_client import Client

LANGUAGES = {"de": "deu", "fr": "fra", "ro": "ron"}
BEAMS = (1, 4)


def main():
    parser = setting.parser(__doc__)
    parser.add_argument("--precision", nargs="+", default=["fp32", "int8"])
    args = parser.parse_args()
    corpora = {language: setting.ntrex(args.data, code) for language, code in LANGUAGES.items()}
    cells = [(language, beam) for language in LANGUAGES for beam in BEAMS]
    rows = []
    for precision in args.precision:
        bundle, scores = setting.export(args.work, precision), []
        # ONNX Runtime's own operators gain more from a second process than from a second thread.
        flags = ("--device", "cpu", "--workers", 2 if precision == "fp32" else 1)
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
