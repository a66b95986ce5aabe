"""A PowerPoint presentation: its slides with their tables, notes and comments, and its masters."""

from wordferry.text.documents.file import File, Write
from wordferry.text.documents.office.drawings import DrawingParagraph, mirror, read_drawings
from wordferry.text.documents.office.package import Package
from wordferry.text.documents.office.parts import Part
from wordferry.text.documents.office.scripts import is_mirrored

_MAIN = "ppt/presentation.xml"
_SLIDES = r"ppt/(slides|notesSlides|comments)/[^/]+\.xml"
_MASTERS = r"ppt/(slideLayouts|slideMasters|notesMasters)/[^/]+\.xml"
_BESIDE = {"notesSlides": "notes of ", "comments": "comments on "}


def read(file: File) -> Write:
    package = Package(file, "PPTX")
    labels = _labels(package)
    for name in dict.fromkeys([*labels, *package.matching(_SLIDES)]):
        part = package.part(name, labels.get(name, ""))
        part.edits += DrawingParagraph.edits_in(part, part.root)
        for comment in part.root.named("cm"):  # of the older kind, which has no paragraphs
            for text in comment.named("text"):
                part.add_words(text, part.label)
    read_drawings(package, "ppt")
    for name in package.matching(_MASTERS):
        _read_master(package.part(name))

    def write() -> bytes:
        if is_mirrored(file):
            package.finish(rf"{_MAIN}|{_SLIDES}|{_MASTERS}|ppt/diagrams/drawing\d*\.xml", mirror)
        return package.write()

    return write


def _labels(package: Package) -> dict[str, str]:
    """The slides in the order in which they are shown, each with its notes and comments."""
    labels, related = {}, package.related(_MAIN)
    for number, slide in enumerate(package.part(_MAIN).root.find("sldId"), 1):
        name = related.get(slide.attribute_in_any_namespace("id"), "")
        if name.startswith("ppt/slides/") and name not in labels:
            labels[name] = f"slide {number}"
            for other in package.related(name).values():
                if what := _BESIDE.get(other.removeprefix("ppt/").partition("/")[0]):
                    labels[other] = f"{what}slide {number}"
    return labels


def _read_master(part: Part) -> None:
    """What shows on the slides. A placeholder's prompt, such as "Click to edit", does not."""
    for shape in part.root.find("sp", "graphicFrame"):
        kinds = [each.attributes.get("type") for each in shape.find("ph")]
        if not kinds or kinds[0] in ("ftr", "hdr"):
            part.edits += DrawingParagraph.edits_in(part, shape)
