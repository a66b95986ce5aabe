"""DeepL's own client for Node, at its newest. It posts forms, where the Python one posts JSON."""

import json
import subprocess

from support.processes import serve

PROGRAM = """
import { readFileSync, writeFileSync } from "node:fs";
import * as deepl from "deepl-node";

const client = new deepl.DeepLClient("any", { serverUrl: process.argv[2] });
const sources = ["Peter slept early.", "<b>Yes.</b>"];
const texts = await client.translateText(sources, null, "de", { tagHandling: "html" });
const entries = new deepl.GlossaryEntries({ entries: { bank: "Filiale" } });
const glossary = await client.createGlossary("Mine", "en", "de", entries);
const termed = await client.translateText("The bank is closed.", "en", "de", { glossary });
await client.deleteGlossary(glossary);
const dictionary = { sourceLangCode: "en", targetLangCode: "de", entries };
const many = await client.createMultilingualGlossary("Ours", [dictionary]);
await client.replaceMultilingualGlossaryDictionary(many, { ...dictionary, targetLangCode: "fr" });
const { dictionaries } = await client.getMultilingualGlossary(many.glossaryId);
await client.deleteMultilingualGlossary(many);
writeFileSync("a.md", "# Yes.");
const handle = await client.uploadDocument("a.md", "en", "de");
while (!(await client.getDocumentStatus(handle)).done());
await client.downloadDocument(handle, "b.md");
const refused = await client.translateText("Hi", null, "hi").catch((error) => error);
console.log(JSON.stringify({
  texts: [...texts, termed].map((each) => each.text),
  detected: texts[0].detectedSourceLang,
  targets: (await client.getTargetLanguages()).map((each) => each.code),
  sources: (await client.getSourceLanguages()).map((each) => each.code),
  pairs: [(await client.getGlossaryLanguagePairs()).length, dictionaries.length],
  used: (await client.getUsage()).character.count > 0,
  file: readFileSync("b.md", "utf8"),
  refused: refused instanceof deepl.DeepLError,
}));
"""


def test_text_glossaries_and_documents(t5_small, tmp_path):
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", tmp_path]
    subprocess.run([*install, "deepl-node@latest"], check=True)
    (tmp_path / "program.mjs").write_text(PROGRAM)
    with serve(t5_small, "--http-port", 0, "--glossaries", tmp_path / "terms") as server:
        printed = subprocess.check_output(
            ["node", "program.mjs", server.url], cwd=tmp_path, timeout=120
        )
    assert json.loads(printed) == {
        "texts": ["Peter schlief früh.", "<b>Ja.</b>", "Die Filiale ist geschlossen."],
        "detected": "en",
        "targets": ["de", "fr", "ro"],
        "sources": ["en"],
        "pairs": [3, 2],
        "used": True,
        "file": "# Ja.",
        "refused": True,
    }
