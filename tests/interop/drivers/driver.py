"""Runs the scenarios of test_clients.py with the Python client."""

import json
import sys
from base64 import b64decode
from contextlib import ExitStack, closing

from google.protobuf.json_format import MessageToDict

from wordferry_client import Client, Segment, ServerError, Span, Tls, slice_text

KEYWORDS = {
    "targetLanguage": "to",
    "sourceLanguage": "source_language",
    "targetPrefix": "prefix",
    "model": "model",
    "name": "name",
    "raw": "raw",
    "verify": "verify",
    "shortlist": "shortlist",
    "beamSize": "beam",
    "nBest": "n_best",
    "lengthPenalty": "length_penalty",
    "minLength": "min_length",
    "maxLength": "max_length",
    "softMatrix": "soft_matrix",
    "threshold": "threshold",
}


def connect(connection, metadata):
    tls = None
    if files := connection.get("tls"):
        paths = {name: files.get(name) for name in ("ca", "cert", "key")}
        tls = Tls(**paths, server_name=files.get("serverName"))
    return Client(connection["address"], tls=tls, metadata=metadata, retries=0)


def keywords(request):
    """The client's keyword arguments for the fields of a request."""
    fields = request | request.get("options", {})
    found = {KEYWORDS[name]: value for name, value in fields.items() if name in KEYWORDS}
    if "format" in request:
        found["format"] = [None, "text", "html", "xml"][request["format"]]
    if "glossary" in request:
        found["glossary"] = {term["source"]: term["target"] for term in request["glossary"]}
    if "tm" in request:
        found["tm_ids"] = request["tm"]["ids"]
    if "alignment" in request:
        found["align"] = keywords(request["alignment"])
    if "noSplit" in request:
        found["split"] = not request["noSplit"]
    return found


def failure(error):
    return {
        "error": {"code": error.code.value[0], "reason": error.reason, "message": error.message}
    }


def items(field, results):
    return {
        "results": [
            failure(item) if isinstance(item, ServerError) else {field: MessageToDict(item)}
            for item in results
        ]
    }


def stream(messages, stop_after):
    outcome = {"pieces": []}
    with closing(messages):
        for message in messages:
            if message.piece:
                outcome["pieces"].append(message.piece)
            if message.HasField("translation"):
                outcome["translation"] = MessageToDict(message.translation)
            if len(outcome["pieces"]) == stop_after:
                break
    return outcome


def run(client, scenario):
    request = scenario.get("request", {})
    options = keywords(request)
    if "timeoutMs" in scenario:
        options["timeout"] = scenario["timeoutMs"] / 1000
    match scenario["call"]:
        case "Translate":
            return {"translation": MessageToDict(client.translate(request["text"], **options))}
        case "BatchTranslate":
            texts = [item["text"] for item in request["items"]]
            prefixes = [item.get("targetPrefix", "") for item in request["items"]]
            return items("translation", client.translate_batch(texts, prefixes=prefixes, **options))
        case "TranslateFile":
            file = client.translate_file(b64decode(request["content"]), **options)
            return {"file": MessageToDict(file)}
        case "Score":
            pairs = [(pair["source"], pair["target"]) for pair in request["pairs"]]
            return items("score", client.score_batch(pairs, **options))
        case "Detect":
            return items("detection", client.detect_batch(request["texts"], **options))
        case "Align":
            pairs = [(Segment(**p["source"]), Segment(**p["target"])) for p in request["pairs"]]
            return items("alignment", client.align_batch(pairs, **options))
        case "ListModels":
            return {"models": [MessageToDict(model) for model in client.list_models(**options)]}
        case "UpdateTm":
            pairs = [(pair["source"], pair["target"]) for pair in request["add"]]
            return {"tm": MessageToDict(client.update_tm(request["id"], pairs, **options))}
        case "ListTms":
            return {"tms": [MessageToDict(tm) for tm in client.list_tms()]}
        case "ExportTm":
            return {"tmx": client.export_tm(request["id"]).decode()}
        case "DeleteTm":
            client.delete_tm(request["id"])
            return {}
        case "StreamTranslate":
            messages = client.translate_stream(request["text"], **options)
            return stream(messages, scenario.get("stopAfter"))
        case "slice":
            spans = [Span(**(span or {})) for span in scenario["spans"]]
            return {"slices": [slice_text(scenario["text"], span) for span in spans]}
    raise ValueError(f"Unknown call {scenario['call']}")


def main():
    job, outcomes = json.load(sys.stdin), {}
    with ExitStack() as still_open:  # closing a client would also cancel its streams
        for scenario in job["scenarios"]:
            client = connect(job["connections"][scenario["connection"]], scenario.get("metadata"))
            try:
                outcomes[scenario["name"]] = run(still_open.enter_context(client), scenario)
            except ServerError as error:
                outcomes[scenario["name"]] = failure(error)
    json.dump(outcomes, sys.stdout)


if __name__ == "__main__":
    main()
