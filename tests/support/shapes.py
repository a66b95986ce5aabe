"""A file of each format with all that is hard in it, and a translator that only swaps one word."""

import html
import io
import re
import zipfile

from wordferry.service.files import Job
from wordferry.text.documents.file import edited
from wordferry.text.documents.source import Source
from wordferry.text.markup.registry import Format

AWKWARD = """l'a "b" & <c> *d* [e]: #f | @g"""
PO_HEAD = """msgid ""
msgstr ""
"Language: en\\n"
"Content-Type: text/plain; charset=UTF-8\\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\\n"
"""
# A head, pieces and a tail. § is a word to translate, ¤ a number that differs in each piece, and
# ⟦this⟧ is what translating adds, and ⟪this⟫ what it leaves out.
# A cat that is written out must stay one.
SHAPES = {
    "a.html": (
        '<!DOCTYPE html>\n<html lang="en"><title>§</title>\n',
        [
            "<p class=cat>The § &amp; <b>the §</b>.<br>A §\n",
            "<img alt='A §' src=\"cat.png\">",
            '<input type=submit value="§"><input name=cat value="cat" placeholder="§">',
            '<a href="/cat" title="§" aria-label="A §">§</a><!-- cat -->',
            '<pre>cat</pre><script>cat("<p>")</script><i translate="no" title="cat">cat</i>',
            '<meta name="description" content="§"><meta name="cat" content="cat">',
        ],
        "</html>",
    ),
    "a.md": (
        "---\ntitle: A §\nslug: cat\n---\n\n",
        [
            "## The §  ##\n\n",
            "The §\n===\n\n",
            "> A *§* and `cat`\n> and __the §__.\n>\n> - [x] §\n>\n>   a §\n\n",
            '1. [The §](cat.md "A §") ![§](<cat a.png>)  \n   <https://cat.example> §\n\n',
            "| § | `cat` |\n|---|:-:|\n| a \\| § | § |\n\n",
            "```cat\ncat\n```\n\n<div>§</div>\n\n",
            "<details>\n<summary>A §</summary>\n    The §.\n<pre>\n\ncat</pre>\n</details>\n\n",
            '<p><img src="cat.png" alt="A §"> <i class="material-icons">cat</i> §</p>\n\n',
            "".join("  " * depth + "- §\n" for depth in range(40)) + "\nThe §.\n\n",
            "A [§][cat¤] &amp; \\*§[^cat¤].\n\n[cat¤]: /cat '§'\n[^cat¤]: The §.\n\n",
        ],
        "",
    ),
    "mkdocs.md": (
        "",
        [
            '!!! cat "A §"\n    The §.\n\n    ??? cat\n\n        A §.\n\n            cat\n\n',
            '=== "The §"\n\n    - §\n\n=== "cat.py"\n\n    ```cat\n    cat\n    ```\n\n',
            "## The § { #cat¤ .cat }\n\n",
            "A [§](cat.md){ .cat target=cat } :cat-face: ++cat++ ==§== "
            "[§][pkg.cat].\n{: .cat }\n\n",
            "::: pkg.cat\n    options:\n      cat: cat\n\n",
            "/// cat | A §\n    type: cat\n\nThe §.\n///\n\n",
            '--8<-- "cat.md"\n\n{* cat.py *}\n\n*[CAT]: The §\n\n',
            "A §\n\n:   The §.\n\n    A §.\n\n",
        ],
        "",
    ),
    "hugo.md": (
        "+++\ntitle = \"A §\"\nslug = 'cat'\n+++\n\n",
        [
            '{{< cat title="cat" >}}\nThe §.\n{{< /cat >}}\n\n',
            'A [§]({{< ref "cat.md" >}}) and {{% cat\n  a="cat" %}}§{{% /cat %}}.\n\n',
            "{{< highlight cat >}}\ncat\n\ncat\n{{< /highlight >}}\n\n",
            "{% highlight cat %}\ncat\n\n# cat\n{% endhighlight %}\n\n",
            "{% if cat %}A §{% else %}The {{ cat | cat }} [§]({{ cat }}/cat){% endif %}\n\n",
            "`{{ cat` and § and `}}`\n\n",
        ],
        "",
    ),
    "a.mdx": (
        "---\nsidebar_label: A §\n---\n\nimport Cat from './cat';\n\n",
        [
            "export const cat¤ = {\n  cat: '}',\n\n  b: `cat`,\n};\n\n",
            '<Cat cat={[\n  {cat: 1},\n\n]}>\n  <Cat value="cat" label="A §">\n\n'
            "    The § and {cat.a}.\n\n  </Cat>\n</Cat>\n\n",
            "A <Cat.B cat={{a: 'cat'}}>§</Cat.B> {/* cat */} and <Cat title='The §' /> §.\n\n",
            ":::tip[A §]\n\nThe §.\n\n:::\n\n:::note A §\nThe §.\n:::\n\n",
            "## The § \\{#cat¤}\n\n",
            "{[1].map((cat) => (\n  <b>cat</b>\n\n))}\n\n",
        ],
        "",
    ),
    "a.rst": (
        ".. cat\n\n",
        [
            "The § ¤\n==========\n\n",
            "A *§*, **the §** and ``cat``,\nwith "
            "`a § ¤ <https://cat.example/¤>`_ and :code:`cat`.\n\n",
            "A §::\n\n    cat\n\n",
            "- A §\n  and §.\n\n  #. The §\n\n",
            ".. note:: The §\n   and §.\n\n   .. code:: text\n\n      cat\n\n",
            ".. admonition:: A §\n   :class: cat\n\n   The §.\n\n",
            ".. figure:: cat.png\n   :alt: A §\n\n   The §.\n\n",
            "The §\n   A § and |cat¤| [#cat¤]_ cat¤_.\n\n.. |cat¤| image:: cat\n"
            ".. [#cat¤] A §.\n.. _cat¤: /cat\n\n",
            "+-------+---------+\n| A § | ``cat`` |\n+=======+=========+\n| The § and     |\n"
            "| *§*.          |\n+-----------------+\n\n",
            "===== =====\nA § §\n===== =====\n\n",
        ],
        "",
    ),
    "a.strings": (
        "/* cat */\n",
        ['"cat¤" = "A \\"§\\"\\n%@";\n', '// cat\ncat¤="The §"; /* cat */\n', '"e¤" = "";\n'],
        "",
    ),
    "a.properties": (
        "# cat\n",
        [
            "cat¤ = The §\n",
            "! cat\ncat\\ ¤:A §''s {0}\n",
            "cat¤ {0,choice,0#No §|1#A §|1<{0} §}\n",
            "cat¤.icon=cat\ne¤=\n",
        ],
        "",
    ),
    "a.ftl": (
        "### cat\n\n",
        [
            "# cat\ncat¤ = A § and { $n }, { -b(cat: 1) }\n"
            "    .title = The §\n    .accesskey = cat\n",
            "-brand-cat¤ = cat\n",
            "cat¤ =\n    A §\n    and §.\n",
            "cat¤ =\n    { $n ->\n        [one] A §\n       *[other] { $n } §\n    }\n",
        ],
        "",
    ),
    "a.resx": (
        '<root>\n  <resheader name="cat"><value>cat</value></resheader>\n',
        [
            '  <data name="cat¤" xml:space="preserve">\n    <value>A § &amp; {0:N}</value>\n'
            "    <comment>cat</comment>\n  </data>\n",
            '⟪  <data name="cat¤" type="System.Drawing.Size"><value>cat</value></data>\n⟫',
        ],
        "</root>",
    ),
    "a.po": (
        PO_HEAD,
        [
            '\n#. cat\n#: cat.c:1\n⟦#, fuzzy\n⟧msgctxt "cat¤"\n'
            'msgid "A \\"cat\\""\nmsgstr "⟦A \\"§\\"⟧"\n',
            '\n#,⟦ fuzzy,⟧ c-format\nmsgid "%d cat ¤"\nmsgid_plural "%d cat, ¤"\n'
            'msgstr[0] "⟦%d § ¤⟧"\nmsgstr[1] "⟦%d §, ¤⟧"\n',
            '\n# cat\nmsgid ""\n"cat ¤"\nmsgstr   "cat"\n',
            '\n#~ msgid "old cat ¤"\n#~ msgstr "cat"\n',
        ],
        "",
    ),
    "a.xlf": (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">\n'
        '<file original="cat" source-language="en" target-language="en"><body>\n',
        [
            '<trans-unit id="¤"><source>A <g id="1">cat</g><x id="2"/></source>⟦<target state='
            '"needs-review-translation" state-qualifier="mt-suggestion">A <g id="1">§</g>'
            '<x id="2"/></target>⟧<note>cat</note></trans-unit>\n',
            "<trans-unit id='¤' translate='no'><source>cat</source></trans-unit>",
            '<group><trans-unit id="¤"><source>cat</source><target>cat</target></trans-unit>'
            "</group>",
        ],
        "</body></file></xliff>",
    ),
    "b.xlf": (
        '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" '
        'trgLang="en"><file id="f">\n',
        [
            '<unit id="u¤"><notes><note>cat</note></notes><segment⟦ state="translated" subState='
            '"wordferry:machine"⟧><source>A <pc id="1">cat</pc></source>⟦'
            '<target>A <pc id="1">§</pc></target>⟧</segment></unit>\n',
            '<unit id="u¤" translate="no"><segment><source>cat</source></segment></unit>',
        ],
        "</file></xliff>",
    ),
    "a.xml": (
        '<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">\n',
        [
            '  <string name="cat¤">The §\\\'s <b>§</b> &amp; %1$s\\n§</string>\n',
            '\n<!-- cat -->⟪\n<string name="cat¤" translatable="false">cat</string>⟫\n',
            '<string name="cat¤"><![CDATA[<style>cat</style><p>A §</p>]]></string>',
            '<string name="cat¤">@string/cat</string><string name="e¤"/>',
            '<string name="cat¤"><![CDATA[A <a href="cat">§</a>]]></string>',
            '<string name="cat¤">" A § "<xliff:g id="cat">cat</xliff:g></string>',
            '<string-array name="cat¤"><item>§</item></string-array>',
            '<plurals name="cat¤"><item quantity="one">%d §</item>'
            '<item quantity="other">%d § too</item></plurals>',
        ],
        "</resources>",
    ),
    "a.json": (
        "{\n",
        [
            '"cat¤" :"A \\"§\\"\\n",',
            '\t"cat¤": {"cat": ["§", 1.50, null, true, ""]},\n',
            '"cat¤": "{n, plural, one {# §} other {# § too}}", "@cat¤": {"description": "cat"},',
            '"cat¤_one": "{{count}} §", "cat¤_other": "{{count}} § too",',
        ],
        '"end": 1e3}',
    ),
    "a.yml": (
        "# cat\nen:\n  end: 1\n",
        [
            "  cat¤: The § # cat\n",
            "  cat¤: &cat¤ 'A §'\n  again¤: *cat¤\n",
            '  cat¤: ["§", §, {cat: §}, 2020-01-01, no]\n',
            "  cat¤: |\n    A §.\n      The §.\n\n",
            "  cat¤:\n  - one: A §\n    other: '%{count} §'\n",
        ],
        "",
    ),
    "a.srt": (
        "",
        [
            "¤\n00:00:01,000 --> 00:00:02,000\n{\\an8}<i>The §.</i>\n\n",
            "¤\n00:00:03,000 --> 00:00:04,000 X1:2\n- A §?\n- The §!\n\n",
            "¤\n00:00:05,000 --> 00:00:06,000\nThe § and\n\n"
            "¤\n00:00:06,000 --> 00:00:07,000\na §.\n\n",
        ],
        "",
    ),
    "a.vtt": (
        "WEBVTT cat\n\nSTYLE\n::cue(.cat) { color: red }\n\n",
        [
            "cat¤\n00:01.000 --> 00:02.000 align:start\n<v cat>The <c.cat>§</c> &amp; I.\n\n",
            "NOTE cat\n\n",
        ],
        "",
    ),
}


_RUN = '<w:r><w:rPr><w:b/><w:lang w:val="en"/></w:rPr>{}</w:r>'
_FIELD = _RUN.format('<w:fldChar w:fldCharType="{}"/>')
_OTHERS = {
    "a.txt": "The *cat* and [a cat](b) %1$s {0} <b>cat</b> `c` a@b.org \\n &amp; 1,5 kg. A cat.\n",
    "b.md": '+++\na\n+++\n$$ a\n\n$$\nb\n$$\n[a]: <b>\n"c\nd"\n\n# A cat {#b}\n\n:::a\n- a\n'
    '  - a <!-- b --> <?c?> <![CDATA[d]]> <!E f> <g h="i">cat</g> <code>j</code>\n\n'
    "$k$ ~~cat~~ **![![cat](l)](m (n))** &#65; `` o `` {{< p >}}\\\ncat\n\n"
    "[^q]: cat\n    cat[^q]\n\n    r\n",
    "b.yml": "%YAML 1.1\n---\nen:\n  a: &a\n    b: !!str cat\n  c:\n    <<: [*a]\n    ? [d]\n"
    '    : - - cat\n    e: >2-\n       cat\n      cat\n    f: "cat\n      \\u0041"\n...\n',
    "b.xml": '<?xml version="1.0"?><!DOCTYPE a [<!ATTLIST a translate CDATA "no"><!-- c -->]>'
    '<a><p>A cat <i k="v">cat</i>&amp;<br/></p><pre>A cat.</pre><![CDATA[cat]]><?p i?></a>',
    "b.json": '{"a": "A {g, select, f {# {n, plural, offset:1 =1 {cat} other {# \'#\'}}} '
    'other {cat}} cat %d {m, selectordinal, one {#st} other {#th cat}}", // c\n "b": "%d/%m"}',
    "a.xcstrings": '{"sourceLanguage": "en", "strings": {"A cat": {}, "b": {"localizations": '
    '{"en": {"variations": {"plural": {"one": {"stringUnit": {"state": "new", '
    '"value": "%lld cat"}}, "other": {"stringUnit": {"value": "%lld cat too"}}}}}}}, '
    '"cat": {"shouldTranslate": false}}}',
    "a.docx": '<w:document xmlns:w="w"><w:p><w:pPr><w:jc/></w:pPr>'
    + "".join(map(_RUN.format, ["<w:t>A cat </w:t>", "<w:tab/>"]))
    + '<w:bookmarkStart w:id="1"/><w:hyperlink><w:r><w:t>cat</w:t></w:r></w:hyperlink>'
    + _FIELD.format("begin")
    + _RUN.format("<w:instrText>HYPERLINK</w:instrText>")
    + _FIELD.format("separate")
    + "<w:r><w:t>cat</w:t></w:r>"
    + _FIELD.format("end")
    + "<w:r><w:drawing><w:p><w:r><w:t>cat</w:t></w:r></w:p></w:drawing></w:r></w:p></w:document>",
}
NAMES = [*SHAPES, *_OTHERS]
CATALOGUES = ["a.po", "a.xlf", "b.xlf", "a.xml", "a.json", "a.yml", "b.yml", "a.strings"]
CATALOGUES += ["a.properties", "a.ftl", "a.resx", "a.xcstrings"]
PAGES = ["a.html", "a.md", "mkdocs.md", "hugo.md", "a.mdx", "a.rst"]


def whole(name):
    """A shape with each piece once."""
    head, pieces, tail = SHAPES[name]
    return head + "".join(p.replace("¤", str(n)) for n, p in enumerate(pieces)) + tail


def untranslated(name):
    """A file with each piece that holds no English translation already."""
    head, pieces, tail = SHAPES[name]
    pieces = [p for p in pieces if not re.search('"cat"\n|<target>cat|⟪', p)]
    return before(head + "".join(p.replace("¤", str(n)) for n, p in enumerate(pieces)) + tail)


def tokens(name):
    """A file's words and signs. Of a DOCX, they are those of its text part."""
    return split(_OTHERS.get(name) or before(whole(name)))


def target_for(name):
    """Arabic has the most plural forms. These others hold English translations already."""
    return "en" if name.endswith((".po", ".xlf")) else "ar"


def split(text):
    return re.findall(r"(?s)\w+|.", text)


def packed(name, text):
    if not name.endswith(".docx"):
        return text.encode()
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", text)
    return saved.getvalue()


def before(shape):
    return re.sub(r"(?s)⟦.*?⟧|[⟪⟫]", "", shape).replace("§", "cat")


def after(shape, word):
    return re.sub("(?s)[⟦⟧]|⟪.*?⟫", "", shape).replace("§", word)


def translated(name, content, word="dog", target="en", **source):
    """The file, its record and its warnings."""
    return swap_words(Job(Source(name, content, **source), target), word)


def swap_words(job, word):
    for text in job.file.texts:
        text.result = _swapped(text.document, word)
    return job.write()


def _swapped(document, word):
    word = word if document.format is Format.TEXT else html.escape(word, quote=False)
    spans = (
        flow.span(*cat.span()) for flow in document.flows for cat in re.finditer("cat", flow.text)
    )
    return edited(document.text, [(*span, word) for span in spans])
