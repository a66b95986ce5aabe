"""The same scenarios through the Go, Java, Node and Python clients.

A driver for each language reads connections and scenarios as JSON, keeps its connections open
until the end, and prints what came of each scenario. Requests are in the protocol's JSON form. The
references are the answers to gRPC's bare stubs, and values written out here.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc
import pytest
from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass

from support.certificates import make_certificates
from support.processes import serve
from wordferry.v1 import alignment_pb2, model_pb2, translation_pb2_grpc
from wordferry.v1 import translation_pb2 as pb

ROOT = Path(__file__).parents[2]
DRIVERS = Path(__file__).parent / "drivers"
METHODS = {
    method.name: method
    for module in (pb, alignment_pb2, model_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
Code = grpc.StatusCode

# Scenarios


def call(method, request=None, connection="plain", **extra):
    return {"call": method, "request": request or {}, "connection": connection, **extra}


def german(text, **fields):
    return {"text": text, "targetLanguage": "de", **fields}


PETER = german("Peter slept early.")
STORY = german(
    "The house is wonderful. We won the game 🎉.", options={"beamSize": 1, "verify": False}
)
SLOW = german("The house is wonderful.", options={"beamSize": 8, "minLength": 400}, raw=True)
SHOP = {"id": "shop"}
BASKET = [{"source": "Your basket is empty.", "target": "Dein Körbchen ist leer."}]
FAMILY = "👩\u200d👩\u200d👧"  # 5 code points, 8 UTF-16 units, 18 bytes
MIXED = f"🎉 {FAMILY} नमस्ते e\u0301nd"
SLICES = [
    ({"start": 0, "end": 1}, "🎉"),
    ({"start": 2, "end": 7}, FAMILY),
    ({"start": 3, "end": 5}, "\u200d👩"),
    ({"start": 8, "end": 14}, "नमस्ते"),
    ({"start": 15, "end": 16}, "e"),
    ({"start": 0, "end": 19}, MIXED),
    ({"start": 4, "end": 4}, ""),
    ({"start": 17, "end": 20}, "nd"),
    ({"start": 17, "end": 2**32 - 1}, "nd"),
    ({"start": 2**31, "end": 2**32 - 1}, ""),
    ({"start": 7, "end": 2}, ""),
    (None, ""),
]

# Each of these must give exactly the server's answer.
ANSWERED = {
    "translate": call("Translate", PETER),
    "decoding": call(
        "Translate",
        german(
            "The house is wonderful. It is old.",
            sourceLanguage="en",
            targetPrefix="Dieses",
            noSplit=True,
            options={"beamSize": 5, "nBest": 3, "lengthPenalty": 0, "minLength": 2, "maxLength": 9},
        ),
    ),
    "markup": call(
        "Translate",
        german(
            f"<p>{FAMILY} The <b>bank</b> is closed.</p>",
            format=pb.TEXT_FORMAT_HTML,
            glossary=[{"source": "bank", "target": "Filiale"}],
            alignment={},
        ),
    ),
    "raw": call("Translate", german("We won 🎉.", raw=True)),
    "batch": call(
        "BatchTranslate",
        {
            "items": [{"text": "Hi.", "targetPrefix": "Salut"}, {"text": "A & B"}, {"text": ""}],
            "targetLanguage": "fr",
            "format": pb.TEXT_FORMAT_XML,
        },
    ),
    "large": call(
        "BatchTranslate", {"items": [{"text": " " * 1010}] * 4096, "targetLanguage": "de"}
    ),
    "score": call(
        "Score",
        {
            "pairs": [{"source": source, "target": "Vielen Dank."} for source in ("Thanks.", " ")],
            "targetLanguage": "de",
        },
    ),
    "align": call(
        "Align",
        {
            "pairs": [
                {"source": {"text": "the red house"}, "target": {"words": words}}
                for words in (["la", "maison", "rouge"], [""])
            ],
            "targetLanguage": "fr",
            "options": {"softMatrix": True},
        },
    ),
    "detect": call(
        "Detect", {"texts": ["<b>Boa noite</b>", "<", "1"], "format": pb.TEXT_FORMAT_XML}
    ),
    "pivot": call("Translate", german("O governo fechou a escola.", options={"shortlist": False})),
    "file": call(
        "TranslateFile",
        {"name": "a.json", "content": b64encode(b'["The door."]').decode(), "targetLanguage": "de"},
    ),
    "models": call("ListModels"),
}
TLS_ACCEPTED = ["tls", "tls-named", "mutual"]
UNREACHABLE = ["nobody", "tls-untrusted", "tls-misnamed", "mutual-anonymous", "mutual-stranger"]
# Each of these must fail with a code, a reason and a message that has these words.
REFUSED = {
    "unknown-model": (
        call("Translate", PETER | {"model": "größer"}),
        (Code.NOT_FOUND, "UNKNOWN_MODEL", "größer"),
    ),
    "invalid-field": (  # has a second detail
        call("Translate", PETER | {"options": {"beamSize": 0}}),
        (Code.INVALID_ARGUMENT, "INVALID_FIELD", "beam_size"),
    ),
    "invalid-stream": (
        call("StreamTranslate", PETER | {"options": {"nBest": 2}}),
        (Code.INVALID_ARGUMENT, "INVALID_FIELD", "n_best"),
    ),
    "broken-stream": (
        call("StreamTranslate", german("break"), "witness"),
        (Code.DATA_LOSS, "", "after a piece"),
    ),
    "deadline": (call("Translate", SLOW, timeoutMs=50), (Code.DEADLINE_EXCEEDED, "", "")),
    "stream-deadline": (
        call("StreamTranslate", SLOW, timeoutMs=50),
        (Code.DEADLINE_EXCEEDED, "", ""),
    ),
    **{name: (call("Translate", PETER, name), (Code.UNAVAILABLE, "", "")) for name in UNREACHABLE},
}
SCENARIOS = {
    **ANSWERED,
    **{name: call("Translate", PETER, name, timeoutMs=60_000) for name in TLS_ACCEPTED},
    **{name: scenario for name, (scenario, _) in REFUSED.items()},
    "stream": call("StreamTranslate", STORY),
    "stream-left": call("StreamTranslate", STORY, stopAfter=1),
    "endless-left": call("StreamTranslate", german("wait"), "witness", stopAfter=1),
    "was-cancelled": call("Translate", german("cancelled?"), "witness"),
    "header": call("Translate", german("header?"), "witness", metadata={"x-request-id": "r-17"}),
    "tm-add": call(
        "UpdateTm", SHOP | {"sourceLanguage": "en", "targetLanguage": "de", "add": BASKET}
    ),
    "tm-list": call("ListTms"),
    "tm-use": call("Translate", german("Your basket is empty.", tm={"ids": ["shop"]})),
    "tm-export": call("ExportTm", SHOP),
    "tm-delete": call("DeleteTm", SHOP),
    "tm-gone": call("ExportTm", SHOP),
    "slice": call("slice", text=MIXED, spans=[span for span, _ in SLICES]),
}

# Servers


class Witness(translation_pb2_grpc.TranslationServiceServicer):
    """Tells a client what reached it, which the real server's answers do not show."""

    def __init__(self):
        self.cancelled = threading.Event()

    def StreamTranslate(self, request, context):
        if request.text == "wait":
            context.add_callback(self.cancelled.set)
        yield pb.StreamTranslateResponse(piece="first")
        if request.text == "break":
            context.abort(Code.DATA_LOSS, "Broken after a piece.")
        self.cancelled.wait()

    def Translate(self, request, context):
        if request.text == "header?":
            answer = dict(context.invocation_metadata()).get("x-request-id", "none")
        else:
            answer = "yes" if self.cancelled.wait(10) else "no"
        return pb.TranslateResponse(translation=pb.Translation(text=answer))


@contextmanager
def witness():
    server = grpc.server(ThreadPoolExecutor(4))
    translation_pb2_grpc.add_TranslationServiceServicer_to_server(Witness(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield {"address": f"127.0.0.1:{port}"}
    finally:
        server.stop(None).wait()


@pytest.fixture(scope="module")
def connections(t5_small, firefox, tmp_path_factory):
    files = make_certificates(tmp_path_factory.mktemp("certificates"))
    tms = tmp_path_factory.mktemp("tms")
    flags = ["--tls-cert", files.server_cert, "--tls-key", files.server_key]
    with ExitStack() as stack:
        plain, tls, mutual = (
            stack.enter_context(serve(t5_small, *extra)).address
            for extra in (
                [*firefox["WORDFERRY_CACHE"].glob("firefox/pt-en.*int8*"), "--tms", tms],
                flags,
                [*flags, "--tls-client-ca", files.ca],
            )
        )
        deaf = stack.enter_context(socket.socket())  # holds a port without listening on it
        deaf.bind(("127.0.0.1", 0))

        def secure(address, ca=files.ca, **fields):
            settings = {name: str(value) for name, value in {"ca": ca, **fields}.items()}
            return {"address": address.replace("127.0.0.1", "localhost"), "tls": settings}

        yield {
            "plain": {"address": plain},
            "nobody": {"address": f"127.0.0.1:{deaf.getsockname()[1]}"},
            "tls": secure(tls),
            "tls-named": secure(tls, serverName="localhost") | {"address": tls},
            "tls-misnamed": secure(tls, serverName="other.test"),
            "tls-untrusted": secure(tls, ca=files.stranger_cert),
            "mutual": secure(mutual, cert=files.client_cert, key=files.client_key),
            "mutual-anonymous": secure(mutual),
            "mutual-stranger": secure(mutual, cert=files.stranger_cert, key=files.stranger_key),
        }


@pytest.fixture(scope="module")
def references(connections):
    """The server's answers to gRPC's bare stubs."""
    unlimited = [("grpc.max_receive_message_length", -1)]
    with grpc.insecure_channel(connections["plain"]["address"], unlimited) as channel:

        def ask(scenario):
            method = METHODS[scenario["call"]]
            request = ParseDict(scenario["request"], GetMessageClass(method.input_type)())
            send = channel.unary_unary(f"/{method.containing_service.full_name}/{method.name}")
            return GetMessageClass(method.output_type).FromString(send(request.SerializeToString()))

        asked = ANSWERED | {"story": call("Translate", STORY)}
        return {name: ask(scenario) for name, scenario in asked.items()}


# Builds


@dataclass
class Programs:
    driver: list
    example: list | None  # that of the client's README


def run(*command, cwd=None, env=None, stdin=""):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | (env or {}),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout


def checkout(language, folder):
    """Copies a client and what its build reads, without any earlier build's output."""
    outputs = shutil.ignore_patterns("node_modules", "dist", "generated", "target", "*.tgz")
    shutil.copytree(ROOT / "proto", folder / "proto")
    shutil.copy(ROOT / "LICENSE", folder)
    client = Path("clients", language)
    return shutil.copytree(ROOT / client, folder / client, ignore=outputs)


def write_example(client, fence, address, path):
    [code] = re.findall(f"```{fence}\n(.*?)```", (client / "README.md").read_text(), re.DOTALL)
    assert "localhost:50051" in code
    path.parent.mkdir(exist_ok=True)
    path.write_text(code.replace("localhost:50051", address))


def build_go(folder, address):
    source = folder / "src"
    client = shutil.copytree(ROOT / "clients/go", source / "wordferry")
    write_example(client, "go", address, source / "example/example.go")
    (source / "driver").mkdir()
    shutil.copy(DRIVERS / "driver.go", source / "driver")
    env = {"GO111MODULE": "off", "GOPATH": f"{folder}:/usr/share/gocode", "GOBIN": str(folder)}
    assert run("gofmt", "-l", source) == ""
    run("go", "install", "driver", "example", env=env)
    run("go", "vet", "wordferry/...", "driver", "example", env=env)
    return Programs([folder / "driver"], [folder / "example"])


def build_node(folder, address):
    """Builds the programs against the packed archive, as its users do."""
    client = checkout("node", folder)
    run("npm", "ci", "--ignore-scripts", "--prefer-offline", "--no-audit", cwd=client)
    run("npm", "pack", cwd=client)
    [archive] = client.glob("*.tgz")
    app = client / "app"  # finds the dependencies in its parent
    installed = app / "node_modules/wordferry-client"
    installed.mkdir(parents=True)
    run("tar", "--extract", "--file", archive, "--strip-components=1", cwd=installed)
    write_example(client, "ts", address, app / "example.ts")
    shutil.copy(DRIVERS / "driver.ts", app)
    (app / "package.json").write_text(json.dumps({"type": "module"}))
    strict = {"strict": True, "exactOptionalPropertyTypes": True, "noUncheckedIndexedAccess": True}
    options = strict | {"module": "nodenext", "target": "es2022", "types": ["node"]}
    (app / "tsconfig.json").write_text(json.dumps({"compilerOptions": options}))
    run(client / "node_modules/.bin/tsc", cwd=app)
    return Programs(["node", app / "driver.js"], ["node", app / "example.js"])


JARS = """grpc-api grpc-context grpc-core grpc-netty grpc-protobuf grpc-protobuf-lite grpc-stub gson
guava netty-buffer netty-codec netty-codec-http netty-codec-http2 netty-common netty-handler
netty-resolver netty-tcnative netty-transport perfmark-api proto-google-common-protos protobuf
protobuf-util"""


def build_java(folder, address):
    client = checkout("java", folder)
    repository = folder / "repository"  # Maven writes to it
    run("cp", "--recursive", "--symbolic-link", "/usr/share/maven-repo", repository)
    maven = ["mvn", "--offline", "--batch-mode", f"-Dmaven.repo.local={repository}"]
    run(*maven, "package", cwd=client, env={"MAVEN_OPTS": "-XX:TieredStopAtLevel=1"})
    [jar] = client.glob("target/*.jar")
    path = ":".join([str(jar), *(f"/usr/share/java/{name}.jar" for name in JARS.split())])
    write_example(client, "java", address, folder / "Example.java")
    # Debian's jars name others that are absent, and refer to annotations that are.
    javac = ["javac", "-encoding", "UTF-8", "-Xlint:all,-path,-classfile", "-Werror", "-cp", path]
    run(*javac, "-d", folder / "linted", *client.glob("src/**/*.java"))
    run(*javac, "-d", folder / "classes", DRIVERS / "Driver.java", folder / "Example.java")
    # Debian's Netty has TLS for HTTP/2 only through this library, and seeks it under another name.
    [native] = Path("/usr/lib").glob("*/jni/libnetty-tcnative.so")
    shutil.copy(native, folder / "libnetty_tcnative.so")
    java = ["java", "-Dfile.encoding=UTF-8", f"-Djava.library.path={folder}"]
    java += ["-cp", f"{folder / 'classes'}:{path}"]
    return Programs([*java, "Driver"], [*java, "Example"])


def build_python(folder, address):
    return Programs([sys.executable, DRIVERS / "driver.py"], None)


BUILDS = {"go": build_go, "java": build_java, "node": build_node, "python": build_python}


@pytest.fixture(scope="module")
def programs_of(connections, tmp_path_factory):
    built = {}

    def programs(language):
        if language not in built:
            folder = tmp_path_factory.mktemp(language)
            built[language] = BUILDS[language](folder, connections["plain"]["address"])
        return built[language]

    return programs


@pytest.fixture(scope="module", params=list(BUILDS))
def outcomes(request, programs_of, connections):
    driver = programs_of(request.param).driver
    with witness() as connection:
        job = {
            "connections": connections | {"witness": connection},
            "scenarios": [{"name": name, **scenario} for name, scenario in SCENARIOS.items()],
        }
        return json.loads(run(*driver, stdin=json.dumps(job)))


# Tests


def test_the_references_show_what_each_scenario_is_for(references):
    """Equal answers would prove little if an option had no effect or an item did not fail."""
    assert references["translate"].translation.text == "Peter schlief früh."
    [sentence] = references["decoding"].translation.sentences
    assert [h.text[:6] for h in sentence.hypotheses] == ["Dieses"] * 3
    assert all(h.score == h.log_probability for h in sentence.hypotheses)
    assert max(h.token_count for h in sentence.hypotheses) == 9
    assert "<b>Filiale</b>" in references["markup"].translation.text
    assert references["markup"].translation.alignment.links
    assert "🎉" not in references["raw"].translation.text
    assert [r.error.reason for r in references["batch"].results] == ["", "INVALID_MARKUP", ""]
    assert references["batch"].results[0].translation.text.startswith("Salut")
    assert references["large"].ByteSize() > 4 * 2**20
    assert [r.error.reason for r in references["score"].results] == ["", "INVALID_FIELD"]
    aligned, failed = references["align"].results
    links = [(link.source_index, link.target_index) for link in aligned.alignment.links]
    assert (links, len(aligned.alignment.soft_matrix)) == ([(0, 0), (1, 2), (2, 1)], 9)
    assert failed.error.reason == "INVALID_FIELD"
    detected, broken, _ = references["detect"].results
    assert (detected.detection.language, broken.error.reason) == ("pt", "INVALID_MARKUP")
    pivoted = references["pivot"].translation
    assert pivoted.source_language == "pt"
    assert "Schule" in pivoted.text
    assert json.loads(references["file"].file.content) == ["Die Tür."]
    models = references["models"].models
    assert [model.family for model in models] == ["transformer"] * 2
    assert {model.shortlist for model in models} == {False, True}


@pytest.mark.parametrize("name", list(ANSWERED))
def test_a_call_gives_the_servers_answer(outcomes, references, name):
    assert "error" not in outcomes[name]
    assert ParseDict(outcomes[name], type(references[name])()) == references[name]


@pytest.mark.parametrize("name", TLS_ACCEPTED)
def test_a_call_goes_through_tls(outcomes, name):
    assert "error" not in outcomes[name]
    assert outcomes[name]["translation"]["text"] == "Peter schlief früh."


@pytest.mark.parametrize("name", list(REFUSED))
def test_a_failure_has_a_code_a_reason_and_a_message(outcomes, name):
    code, reason, words = REFUSED[name][1]
    error = outcomes[name]["error"]
    assert (error["code"], error["reason"]) == (code.value[0], reason), error
    assert error["message"]
    assert words in error["message"]


def test_a_streams_pieces_join_to_the_unary_text(outcomes, references):
    expected, streamed = references["story"].translation, outcomes["stream"]
    assert len(streamed["pieces"]) > 2
    assert "".join(streamed["pieces"]) == expected.text
    assert ParseDict(streamed["translation"], pb.Translation()) == expected


def test_leaving_a_stream_cancels_its_call(outcomes):
    assert outcomes["stream-left"] == {"pieces": outcomes["stream"]["pieces"][:1]}
    assert outcomes["endless-left"] == {"pieces": ["first"]}
    assert outcomes["was-cancelled"]["translation"]["text"] == "yes"


def test_a_memory_is_stored_used_exported_and_deleted(outcomes):
    [listed] = outcomes["tm-list"]["tms"]
    assert listed == outcomes["tm-add"]["tm"]
    assert (listed["id"], listed["pairCount"]) == ("shop", 1)
    [sentence] = ParseDict(outcomes["tm-use"]["translation"], pb.Translation()).sentences
    assert (sentence.hypotheses[0].text, sentence.match.tm) == (BASKET[0]["target"], "shop")
    assert f"<seg>{BASKET[0]['target']}</seg>" in outcomes["tm-export"]["tmx"]
    assert outcomes["tm-delete"] == {}
    assert outcomes["tm-gone"]["error"]["reason"] == "UNKNOWN_TM"


def test_metadata_reaches_the_server(outcomes):
    assert outcomes["header"]["translation"]["text"] == "r-17"


def test_spans_count_code_points_and_stop_at_the_end(outcomes):
    assert outcomes["slice"]["slices"] == [expected for _, expected in SLICES]


@pytest.mark.parametrize("language", ["go", "java", "node"])
def test_the_readmes_example_runs(programs_of, language):
    printed = run(*programs_of(language).example)
    assert "\nPeter slept early. → Peter schlief früh.\n" in printed
    assert printed.endswith("Das Haus ist wunderbar.")


def test_the_generated_go_code_is_current(tmp_path):
    def files(folder):
        return {path.name: path.read_text() for path in folder.glob("wordferrypb/*")}

    run(ROOT / "clients/go/generate.sh", tmp_path)
    assert files(tmp_path), "Nothing was generated."
    assert files(tmp_path) == files(ROOT / "clients/go"), "Run clients/go/generate.sh."
