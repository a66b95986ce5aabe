/** A client for a Wordferry server. Requests and results have the protocol's own fields. */

export { Client } from "./client.js";
export type { CallOptions, ClientOptions, Init, Tls } from "./client.js";
export { ServerError } from "./errors.js";
export { sliceText } from "./span.js";
export { status as Status } from "@grpc/grpc-js";

export { AlignmentMethod, Symmetrization } from "./generated/wordferry/v1/alignment.js";
export { WarningCode } from "./generated/wordferry/v1/common.js";
export { ModelState } from "./generated/wordferry/v1/model.js";
export { Origin, TmUse } from "./generated/wordferry/v1/tm.js";
export { EntryState, FinishReason, TextFormat } from "./generated/wordferry/v1/translation.js";

export type { Alignment, AlignRequest, Link, Word } from "./generated/wordferry/v1/alignment.js";
export type { Span, Warning } from "./generated/wordferry/v1/common.js";
export type { Model } from "./generated/wordferry/v1/model.js";
export type {
  DeleteTmRequest,
  ExportTmRequest,
  Tm,
  TmMatch,
  TmOptions,
  TmPair,
  UpdateTmRequest,
} from "./generated/wordferry/v1/tm.js";
export type {
  BatchTranslateRequest,
  Detection,
  DetectRequest,
  FileEntry,
  FileSentence,
  FileWarning,
  Hypothesis,
  PairScore,
  Pivot,
  ScoreRequest,
  Sentence,
  StreamTranslateRequest,
  StreamTranslateResponse,
  TranslatedFile,
  TranslateFileRequest,
  TranslateRequest,
  Translation,
} from "./generated/wordferry/v1/translation.js";
