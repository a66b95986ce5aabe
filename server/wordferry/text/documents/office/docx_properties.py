"""Gives a Word document its new language and direction, and keeps its look in another script.

Word has a second size, weight and slant for Arabic, Hebrew, Indic and Thai text. Its `left` and
`right` already mean the start and the end of a line, so they stay.
"""

from functools import lru_cache

from wordferry.base.languages import is_right_to_left
from wordferry.text.documents.office.parts import Part
from wordferry.text.documents.office.scripts import (
    is_mirrored,
    kind_of,
    reads_right_to_left,
    with_region,
)
from wordferry.text.documents.tree import Node, closing, read_tree, with_attribute

# Word refuses properties in any other order. A name that is not listed keeps its place.
_ORDERS = {
    "rPr": """b bCs i iCs caps smallCaps strike dstrike outline shadow emboss imprint noProof
    snapToGrid vanish webHidden color spacing w kern position sz szCs highlight u effect bdr shd
    fitText vertAlign rtl cs em lang eastAsianLayout specVanish oMath glow reflection textOutline
    textFill scene3d props3d ligatures numForm numSpacing stylisticSets cntxtAlts rPrChange""",
    "pPr": """bidi adjustRightInd snapToGrid spacing ind contextualSpacing mirrorIndents
    suppressOverlap jc textDirection textAlignment textboxTightWrap outlineLvl divId cnfStyle rPr
    sectPr pPrChange""",
    "tblPr": """bidiVisual tblStyleRowBandSize tblStyleColBandSize tblW jc tblCellSpacing tblInd
    tblBorders shd tblLayout tblCellMar tblLook tblCaption tblDescription tblPrChange""",
    "sectPr": "bidi rtlGutter docGrid printerSettings sectPrChange",
}
_LATER = {
    (group, name): frozenset(names[index + 1 :])
    for group, names in ((group, order.split()) for group, order in _ORDERS.items())
    for index, name in enumerate(names)
}
_FLAGS = {"p": "bidi", "r": "rtl", "tbl": "bidiVisual"}
_LANGUAGES = {"latin": "w:val", "asian": "w:eastAsia", "complex": "w:bidi"}
_TWINS = {"b": "bCs", "i": "iCs", "sz": "szCs"}


@lru_cache(maxsize=1024)
def with_language(style: str, target: str) -> str:
    """A run's properties."""
    node = read_tree("A run", style := style or "<w:rPr/>")
    old = node.written(style, "lang") or "<w:lang/>"
    tag, end, rest = old.partition(">")
    new = with_attribute(tag + end, _LANGUAGES[kind_of(target)], with_region(target)) + rest
    return _changed(style, node, {"lang": new})


def with_default_language(styles: Part) -> None:
    """For what is typed into the translation later."""
    for default in styles.root.find("rPrDefault"):
        for node in default.named("rPr"):
            new = with_language(node.whole(styles.document), styles.file.target)
            styles.edits.append((node.start, node.end, new))


def for_new_script(part: Part) -> None:
    file, document = part.file, part.document
    leftwards, mirrored = is_right_to_left(file.target), is_mirrored(file)
    is_complex, was_complex = (kind_of(t) == "complex" for t in (file.target, file.translated_from))

    def direction(name: str, owner: Node | None) -> dict[str, str]:
        """A style has no words, and leaves it to its paragraphs."""
        words = "".join(each.text for each in owner.find("t")) if owner else ""
        on = owner and reads_right_to_left(words if owner.name != "tbl" else "", leftwards)
        return {name: f"<w:{name}/>" if on else ""} if mirrored else {}

    def visit(node: Node, parent: Node) -> None:
        if node.name.endswith("Change") or part.prefix(node) == "a:":
            return  # what a tracked change replaced, and drawings
        changes: dict[str, str] = {}
        is_word = part.prefix(node) == "w:"
        if is_word and node.name in _FLAGS and not node.child(f"{node.name}Pr") and node.children:
            for flag in filter(None, direction(_FLAGS[node.name], node).values()):
                new = f"<w:{node.name}Pr>{flag}</w:{node.name}Pr>"
                part.edits.append((node.inner_start, node.inner_start, new))
        elif is_word and node.name == "sectPr":
            changes = direction("bidi", node) | ({"rtlGutter": ""} if mirrored else {})
        elif is_word and node.name in _ORDERS:
            owner = node.name.removesuffix("Pr")
            changes = direction(_FLAGS[owner], parent if parent.name == owner else None)
            if owner == "r" and is_complex and not was_complex:
                changes |= _into_complex(document, node)
            elif owner == "r" and was_complex and not is_complex:
                was_latin = mirrored and parent.name == "r" and not node.named("rtl", "cs")
                changes |= {} if was_latin else _out_of_complex(document, node)
        _edit(part, node, changes)
        for child in node.children:
            if child.name not in changes:
                visit(child, node)

    visit(part.root, part.root)


def _into_complex(document: str, node: Node) -> dict[str, str]:
    """Word leaves stray `bCs` and `szCs` in Latin text, so one with no twin is taken away."""
    own = {child.name: child.whole(document) for child in node.children}
    return {
        twin: own.get(name, "").replace(f":{name}", f":{twin}") for name, twin in _TWINS.items()
    }


def _out_of_complex(document: str, node: Node) -> dict[str, str]:
    """A size that the author chose for Latin text stays, since Arabic is set larger."""
    own = {child.name: child.whole(document) for child in node.children}
    lacking = ((name, twin) for name, twin in _TWINS.items() if twin in own and name not in own)
    return {name: own[twin].replace(f":{twin}", f":{name}") for name, twin in lacking} | {"cs": ""}


def _edit(part: Part, node: Node, changes: dict[str, str]) -> None:
    """Each property is replaced by its text, which may be empty."""
    if not node.children and any(changes.values()):
        part.edits.append((node.start, node.end, _changed(part.document, node, changes)))
        return
    for name in filter(changes.__contains__, _ORDERS[node.name].split() if changes else ()):
        if old := node.child(name):
            part.edits.append((old.start, old.end, changes[name]))
        elif changes[name]:
            later = (
                child.start for child in node.children if child.name in _LATER[node.name, name]
            )
            part.edits.append((at := next(later, node.inner_end), at, changes[name]))


def _changed(document: str, node: Node, changes: dict[str, str]) -> str:
    children = [(child.name, child.whole(document)) for child in node.children]
    for name, new in changes.items():
        children = [child for child in children if child[0] != name]
        later = (i for i, (other, _) in enumerate(children) if other in _LATER[node.name, name])
        children.insert(next(later, len(children)), (name, new))
    tag = node.tag(document)
    return tag + "".join(written for _, written in children) + closing(tag)
