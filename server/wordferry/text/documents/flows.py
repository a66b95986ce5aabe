"""Cuts each flow of a page of markup out as a text of its own."""

from array import array
from bisect import bisect_left
from dataclasses import replace

from wordferry.base.results import Span
from wordferry.text.flow import Flow
from wordferry.text.markup.registry import Format
from wordferry.text.units import Document


def extent_of(flow: Flow) -> Span:
    """With its tags, and without the white space around it."""
    start, end = flow.span(0, len(flow.text))
    if marks := flow.marks:
        start, end = min(start, marks[0].start), max(end, marks[-1].start + len(marks[-1].text))
    written = flow.document[start:end]
    return end - len(written.lstrip(" \t\r\n")), start + len(written.rstrip(" \t\r\n"))


def cut_out(flow: Flow, span: Span, kind: Format) -> Document:
    start, end = span
    first, last = bisect_left(flow.starts, start), bisect_left(flow.starts, end)
    starts, ends = (
        array("I", (n - start for n in a[first:last])) for a in (flow.starts, flow.ends)
    )
    marks = [replace(mark, at=mark.at - first, start=mark.start - start) for mark in flow.marks]
    written, words = flow.document[start:end], flow.text[first:last]
    own = Flow(written, words, starts, ends, marks, flow.setting, flow.wraps)
    return Document(written, kind, _flows=[own])
