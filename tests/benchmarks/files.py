"""A server's peak memory, and its longest silence, with files that are at the limits.

The texts repeat, and the model is tiny, since the model's work is not what is measured.
"""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import setting
from benchmarks.memory import peak
from support import checkpoints, shapes
from support.probing import health
from support.processes import serve
from wordferry_client import Client

TEXT = "The house is red and the dog sleeps in the garden behind it, as it does each day."
GERMAN = "Das Haus ist rot, und der Hund schläft wie jeden Tag im Garten dahinter."
MOST = range(99_000)


def each(shape, count=MOST.stop, between=""):
    return between.join(shape.format(n=number, text=TEXT) for number in range(count))


FILES = {
    "a.json": lambda: json.dumps({f"key {n}": TEXT for n in MOST}, indent=1),
    "a.yml": lambda: "en:\n" + each("  key{n}: {text}\n"),
    "a.po": lambda: each('#: a.c:{n}\nmsgctxt "{n}"\nmsgid "{text}"\nmsgstr ""\n\n'),
    "a.xml": lambda: "<resources>" + each('<string name="a{n}">{text}</string>\n') + "</resources>",
    "a.xlf": lambda: (
        '<xliff version="1.2"><file source-language="en"><body>'
        + each('<trans-unit id="{n}"><source>{text}</source></trans-unit>', 62_000)
        + "</body></file></xliff>"
    ),
    "a.md": lambda: each("*So* {text}\n\n", 90_000),
    "a.srt": lambda: each("{n}\n00:00:01,000 --> 00:00:02,000\n{text}\n\n"),
    "a.docx": lambda: (
        '<w:document xmlns:w="w">'
        + each("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>", 83_000)
        + "</w:document>"
    ),
    "a.html": lambda: each("<p>1 <b>2</b> 3456789 3456789 3456789 3456789 3456789</p>\n") + TEXT,
}


def measure(bundle, name, content, calls, previous=b""):
    with (
        serve(bundle.folder, "--device", "cpu", "--threads", 1) as server,
        Client(server.address) as client,
        ThreadPoolExecutor(calls) as pool,
    ):
        options = {"name": name, "source_language": "en", "to": "de", "previous": previous}
        idle, began, silence = peak(server.process), time.perf_counter(), 0
        runs = [pool.submit(client.translate_file, content, **options) for _ in range(calls)]
        while not all(run.done() for run in runs):
            asked = time.perf_counter()
            assert health(server.address) == "SERVING"
            silence = max(silence, time.perf_counter() - asked)
            time.sleep(0.05)
        seconds, added = time.perf_counter() - began, peak(server.process) - idle
        label = name + " with its translation" * bool(previous) + f", {calls} at once" * (calls > 1)
        row = [label, f"{seconds:.0f}", f"{added:,.0f}", f"{silence:.1f}"]
        setting.note(" ".join(row))
        assert all(run.result().content for run in runs)
        return row


def main():
    work = setting.parser(__doc__, ["anything"]).parse_args().work / "tiny"
    shutil.rmtree(work, ignore_errors=True)
    (work / "checkpoint").mkdir(parents=True)
    bundle = checkpoints.export(checkpoints.t5(work / "checkpoint"), work / "bundle", ["int8"])
    rows = []
    for name, make in FILES.items():
        rows.append(measure(bundle, name, content := shapes.packed(name, make()), 1))
        if name == "a.json":
            german = content.replace(TEXT.encode(), GERMAN.encode())
            rows.append(measure(bundle, name, content, 1, german))
        if name == "a.docx":
            rows.append(measure(bundle, name, content, 4))
    setting.print_machine()
    setting.print_table(["file", "seconds", "MB added", "longest health check, s"], rows)


if __name__ == "__main__":
    main()
