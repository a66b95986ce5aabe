"""Writes a catalogue of each format as a person might, and reads it with another library."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from xml.etree import ElementTree

import polib
import yaml
from fluent.runtime import FluentBundle, FluentResource

from support.documents import units


@dataclass(frozen=True)
class Dialect:
    """In a shape, {k} is a key, {s} its source, and {t} what the file says there."""

    head: str
    source: str
    targets: list[str]  # several ways to write one entry
    tail: str
    load: Callable[[str], dict[str, str]]
    between: str = ""

    def written(self, entries, language):
        return self.head.replace("LANG", language) + self.between.join(entries) + self.tail

    def of(self, texts):
        return self.written([self.source.format(k=k, s=s) for k, s in texts.items()], "en")


def _json(text):
    return json.loads(re.sub(r"/\*.*?\*/", "", text))["menu"]


def _yaml(text):
    return yaml.safe_load(text)["de"]["menu"]


def _android(text):
    return {e.get("name"): e.text or "" for e in ElementTree.fromstring(text).iter("string")}


def _po(text):
    return {e.msgctxt: e.msgstr for e in polib.pofile(text.replace("\r", "")) if not e.obsolete}


def _xliff(text):
    units = (e for e in ElementTree.fromstring(text).iter() if e.tag.endswith("unit"))
    return {unit.get("id"): unit.findtext(".//target") for unit in units}


def _fluent(text):
    bundle = FluentBundle(["de"])
    bundle.add_resource(resource := FluentResource(text))
    names = [entry.id.name for entry in resource.body if hasattr(entry, "id")]
    return {name: bundle.format_pattern(bundle.get_message(name).value)[0] for name in names}


DIALECTS = {
    "a.strings": Dialect(
        "/* By the team */\n\n",
        '"{k}" = "{s}";\n',
        ['// checked\n"{k}" = "{t}";\n', '\n/* legal */\n"{k}"="{t}";\n'],
        "",
        lambda text: units("a.strings", text.replace("\r", "").encode()),
    ),
    "a.properties": Dialect(
        "# By the team\n",
        "{k}={s}\n",
        ["{k} = {t}\n", "\n! legal\n{k}: \\\n  {t}\n"],
        "",
        lambda text: units("a.properties", text.encode()),
    ),
    "a.ftl": Dialect(
        "### By the team\n\n",
        "{k} = {s}\n",
        ["{k}={t}\n", "\n# legal\n{k} =\n    {t}\n"],
        "",
        _fluent,
    ),
    "a.resx": Dialect(
        '<root>\n  <resheader name="version"><value>2.0</value></resheader>\n',
        '  <data name="{k}"><value>{s}</value></data>\n',
        ["  <!-- legal -->\n  <data name='{k}'>\n<value>{t}</value><comment>a</comment></data>\n"],
        "</root>\n",
        lambda text: units("a.resx", text.encode()),
    ),
    "a.json": Dialect(
        '{\n  "size": 1.50,\n  "menu": {\n',
        '    "{k}": "{s}"',
        ['    "{k}": "{t}"', '\t/* checked */ "{k}" :"{t}"', '\n    "{k}":\n      "{t}"'],
        "\n  }\n}\n",
        _json,
        ",\n",
    ),
    "a.yml": Dialect(
        "# By the team\nLANG:\n  order:\n  - :day\n  - :year\n  menu:\n",
        "    {k}: {s}\n",
        ["    {k}: {t} # checked\n", "\n    # legal\n    {k}: ! '{t}'\n", '    "{k}":   "{t}"\n'],
        "",
        _yaml,
    ),
    "a.xml": Dialect(
        '<resources>\n  <dimen name="w">120dp</dimen>\n',
        '  <string name="{k}">{s}</string>\n',
        [
            '  <string name="{k}">{t}</string><!-- checked -->\n',
            "\n\t<!-- legal -->\n\t<string formatted='false' name='{k}' >{t}</string>\n",
        ],
        "</resources>",
        _android,
    ),
    "a.po": Dialect(
        '# Translators:\n# A team, 2020\nmsgid ""\nmsgstr ""\n"Language: LANG\\n"\n'
        '"Content-Type: text/plain; charset=UTF-8\\n"\n',
        '\n#: a.c:1\nmsgctxt "{k}"\nmsgid "{s}"\nmsgstr ""\n',
        [
            '\n# checked\nmsgctxt "{k}"\nmsgid "{s}"\nmsgstr "{t}"\n',
            '\n\n#, fuzzy\nmsgctxt "{k}"\nmsgid ""\n"{s}"\nmsgstr  ""\n"{t}"\n',
        ],
        "",
        _po,
    ),
    "a.xlf": Dialect(
        '<xliff version="1.2"><file source-language="en" target-language="LANG"><body>\n',
        '<trans-unit id="{k}"><source>{s}</source></trans-unit>\n',
        [
            '<trans-unit id="{k}" approved="yes"><source>{s}</source>'
            '<target state="final">{t}</target><note>Agreed</note></trans-unit>\n',
            "  <trans-unit id='{k}'>\n <source>{s}</source>\n <target>{t}</target></trans-unit>\n",
        ],
        "</body></file></xliff>\n",
        _xliff,
    ),
    "b.xlf": Dialect(
        '<xliff version="2.0" srcLang="en" trgLang="LANG"><file id="f">\n',
        '<unit id="{k}"><segment><source>{s}</source></segment></unit>\n',
        [
            '<unit id="{k}"><notes><note>Agreed</note></notes><segment state="final">'
            "<source>{s}</source><target>{t}</target></segment></unit>\n",
            "<!-- b --><unit id='{k}'><segment>\n<source>{s}</source><target>{t}</target>"
            "</segment></unit>\n",
        ],
        "</file></xliff>\n",
        _xliff,
    ),
}
