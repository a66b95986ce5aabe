"""Clients for a Wordferry server. Results are the protocol's own typed messages."""

from wordferry.v1.alignment_pb2 import Alignment, AlignmentMethod, Link, Segment
from wordferry.v1.common_pb2 import Span, WarningCode
from wordferry.v1.model_pb2 import Model, ModelState
from wordferry.v1.tm_pb2 import Origin, Tm, TmFile, TmMatch, TmUse
from wordferry.v1.translation_pb2 import (
    Detection,
    EntryState,
    FileEntry,
    FinishReason,
    PairScore,
    StreamTranslateResponse,
    TranslatedFile,
    Translation,
)
from wordferry_client._aio import AsyncClient
from wordferry_client._alignment import AlignOptions
from wordferry_client._errors import ServerError
from wordferry_client._files import FileOptions
from wordferry_client._messages import TranslateOptions, slice_text
from wordferry_client._replicas import RetryPolicy
from wordferry_client._sync import Client
from wordferry_client._tls import Tls
from wordferry_client._tms import read_tm

__all__ = [
    "AlignOptions",
    "Alignment",
    "AlignmentMethod",
    "AsyncClient",
    "Client",
    "Detection",
    "EntryState",
    "FileEntry",
    "FileOptions",
    "FinishReason",
    "Link",
    "Model",
    "ModelState",
    "Origin",
    "PairScore",
    "RetryPolicy",
    "Segment",
    "ServerError",
    "Span",
    "StreamTranslateResponse",
    "Tls",
    "Tm",
    "TmFile",
    "TmMatch",
    "TmUse",
    "TranslateOptions",
    "TranslatedFile",
    "Translation",
    "WarningCode",
    "read_tm",
    "slice_text",
]
