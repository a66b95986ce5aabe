"""CTranslate2 as a user would call it, in a process of its own.

It reads its choice of kernels once, and its memory is measured, so each setting has a new process.
That times itself, from tokenising to detokenising.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import asdict, dataclass

KERNELS = {
    "packed MKL": {"CT2_USE_MKL": "1", "CT2_PACKED_GEMM": "1"},
    "MKL": {"CT2_USE_MKL": "1", "CT2_PACKED_GEMM": "0"},
    "oneDNN": {"CT2_USE_MKL": "0", "CT2_PACKED_GEMM": "0"},
}


@dataclass(frozen=True)
class Settings:
    device: str = "cpu"
    compute_type: str = "int8"
    kernels: str = "packed MKL"
    avx512: bool = False  # for its own kernels, which it keeps to AVX2 unless told
    threads: tuple = (1, 1)  # batches side by side, and threads for each
    batch: int = 0  # it sorts a call's sentences by length, and splits them into such batches
    by_tokens: bool = False  # a batch has as many tokens as that many sentences have on average

    def __str__(self):
        unit = " average sentences' tokens" if self.by_tokens else ""
        engine = self.kernels if self.device == "cpu" else self.compute_type
        engine += " with AVX-512" if self.avx512 else ""
        batches = f", batches of {self.batch}{unit}" if self.batch else ""
        return f"{engine}, {self.threads[0]} × {self.threads[1]} threads{batches}"


def translator(folder, settings):
    os.environ |= KERNELS[settings.kernels]
    if settings.avx512:
        os.environ["CT2_FORCE_CPU_ISA"] = "AVX512"
    sys.modules["torch"] = sys.modules["transformers"] = None  # only its converters use them
    import ctranslate2

    inter, intra = settings.threads
    return ctranslate2.Translator(
        str(folder),
        settings.device,
        compute_type=settings.compute_type,
        inter_threads=inter,
        intra_threads=intra,
    )


class Baseline:
    def __init__(self, process, subject):
        self.pid = process.pid
        self._process = process
        self._subject = subject

    def translate(self, sentences, beam):
        """Texts, output tokens with each end token, and seconds."""
        request = [sentences, self._subject.prompt, beam, self._subject.length]
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@contextmanager
def start_baseline(subject, settings):
    command = [sys.executable, "-m", __spec__.name, subject.converted, json.dumps(asdict(settings))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        yield Baseline(process, subject)


def main():
    import sentencepiece

    folder, settings = sys.argv[1], Settings(**json.loads(sys.argv[2]))
    model = translator(folder, settings)
    pieces = sentencepiece.SentencePieceProcessor(f"{folder}/source.spm")
    for line in sys.stdin:
        sentences, prompt, beam, length = json.loads(line)
        started = time.perf_counter()
        sources = [[*pieces.encode(prompt + s, out_type=str), "</s>"] for s in sentences]
        average = sum(map(len, sources)) // len(sources)
        results = model.translate_batch(
            sources,
            beam_size=beam,
            max_batch_size=settings.batch * (average if settings.by_tokens else 1),
            batch_type="tokens" if settings.by_tokens else "examples",
            min_decoding_length=length or 1,
            max_decoding_length=length or min(3 * max(map(len, sources)) + 16, 512),
            return_end_token=True,
        )
        outputs = [result.hypotheses[0] for result in results]
        words = [[t for t in tokens if t not in ("</s>", "<unk>")] for tokens in outputs]
        answer = [[pieces.decode_pieces(tokens) for tokens in words], sum(map(len, outputs))]
        print(json.dumps([*answer, time.perf_counter() - started]), flush=True)


if __name__ == "__main__":
    main()
