"""Refuses to edit a translation that is in another language than the one asked for."""

from wordferry.base.errors import BadFileError
from wordferry.base.languages import normalize
from wordferry.text.detection import foreign_language
from wordferry.text.documents.catalogues.entries import Catalogue, Kind
from wordferry.text.documents.catalogues.record import Note, Record, digest


def check_language(target: Catalogue, record: Record | None) -> None:
    """By what the file states, or else by the record, or else by its words."""
    file = target.file
    sources = {leaf.text for leaf in target.source.root.leaves()}
    written = [leaf.translation for leaf in target.root.leaves() if leaf.kind is Kind.TEXT]
    written = [text for text in written if text and text not in sources]
    notes = Note(entries=record.entries if record else {}).leaves()
    known = {note.translation for note in notes} if record and record.language else set()
    unknown = [text for text in written if digest(text) not in known]
    if normalize(target.language):
        other, sure = target.language, "is"
    elif record and 2 * len(unknown) < len(written):
        other, sure = record.language, "is"
    else:
        other, sure = foreign_language(unknown, file.target), "seems to be"
        asked = target.source.file.source
        if asked.revision.review and other == asked.language.partition("-")[0]:
            return  # it is hardly translated yet
    if other and written and not file.is_target(other):
        raise BadFileError(
            f"{file.source.name} {sure} in {other}, and not in {file.target}, so it is left as it "
            "is. Name another place, or pass --force to replace it."
        )
