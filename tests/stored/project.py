"""A small project's files, and what a person does to them between two runs."""

_XLIFF = (
    '<xliff version="1.2"><file source-language="en" original="a"><body>\n{}</body></file></xliff>'
)
_UNIT = '<trans-unit id="{}"><source>{}</source></trans-unit>\n'


def sources(ours="The house.", theirs="The door.", gone=True, first=""):
    """`ours` stays a model's. A person edits `theirs`, and the entry that may be `gone`."""
    texts = {"ours": ours, "theirs": theirs} | ({} if gone else {"gone": "The garden."})
    items = [*filter(None, [first, "The dog.", "The car."])]

    def each(shape, values):
        return "".join(shape.format(*value) for value in values)

    quoted = ", ".join(f'"{item}"' for item in items)
    return {
        "a.json": '{"menu": {'
        + each('"{}.x": "{}", ', texts.items())
        + f'"size": {len(ours)}}}, "list": [{quoted}]}}\n',
        "a.yml": "en:\n" + each("  {}: {}\n", texts.items()) + f"  list: [{quoted}]\n",
        "a.xml": "<resources>\n"
        + each('  <string name="{}">{}</string>\n', texts.items())
        + f'  <string-array name="list">{each("<item>{}</item>", zip(items))}</string-array>\n'
        + "</resources>\n",
        "a.xlf": _XLIFF.format(each(_UNIT, texts.items())),
        "a.po": each('msgctxt "{}"\nmsgid "{}"\nmsgstr ""\n\n', texts.items()),
        "a.md": f"{ours}\n",
    }


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)


def edit(folder):
    for path in folder.glob("a.*"):
        text = path.read_text().replace("Die Tür.", "Meine Tür.")
        path.write_text(text.replace("Der Garten.", "Mein Garten.").replace("Der Hund.", "Bello."))
