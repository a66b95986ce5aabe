import { randomUUID } from "node:crypto";

import * as grpc from "@grpc/grpc-js";

import { callError, itemError, ServerError } from "./errors.js";
import { type Alignment, AlignRequest, AlignResponse } from "./generated/wordferry/v1/alignment.js";
import {
  ListModelsRequest,
  ListModelsResponse,
  type Model,
} from "./generated/wordferry/v1/model.js";
import {
  DeleteTmRequest,
  DeleteTmResponse,
  ExportTmRequest,
  ExportTmResponse,
  ListTmsRequest,
  ListTmsResponse,
  type Tm,
  UpdateTmRequest,
  UpdateTmResponse,
} from "./generated/wordferry/v1/tm.js";
import {
  BatchTranslateRequest,
  BatchTranslateResponse,
  type Detection,
  DetectRequest,
  DetectResponse,
  type PairScore,
  ScoreRequest,
  ScoreResponse,
  StreamTranslateRequest,
  StreamTranslateResponse,
  type TranslatedFile,
  TranslateFileRequest,
  TranslateFileResponse,
  TranslateRequest,
  TranslateResponse,
  type Translation,
} from "./generated/wordferry/v1/translation.js";

/** A message in which any field, at any depth, may be left out. */
export type Init<T> = T extends (infer Item)[]
  ? readonly Init<Item>[]
  : T extends Uint8Array
    ? Uint8Array
    : T extends object
      ? { [Field in keyof T]?: Init<T[Field]> | undefined }
      : T;

/** Certificates and keys are PEM contents, not paths. */
export interface Tls {
  /** The authorities to trust. The default is Node's own. */
  ca?: string | Uint8Array | undefined;
  /** The client's certificate, for mutual TLS. */
  cert?: string | Uint8Array | undefined;
  /** The key of `cert`. */
  key?: string | Uint8Array | undefined;
  /** The name to expect in the server's certificate, if it is not the address's host. */
  serverName?: string | undefined;
}

export interface ClientOptions {
  /** Turns TLS on, even if it is empty. The default is plaintext. */
  tls?: Tls | undefined;
  /** gRPC channel arguments, such as "grpc.service_config". */
  channelOptions?: grpc.ChannelOptions | undefined;
}

export interface CallOptions {
  /** The call fails with DEADLINE_EXCEEDED after this long. The default is to wait for ever. */
  timeoutMs?: number | undefined;
  /** Aborting it cancels the call, which fails with CANCELLED. */
  signal?: AbortSignal | undefined;
  /** Extra headers, such as "x-request-id". */
  metadata?: Readonly<Record<string, string>> | undefined;
}

/** A connection to a server. A failed call throws a ServerError, and is not retried. */
export class Client {
  readonly #client: grpc.Client;
  readonly #calls = new Set<Call>();

  /** Connects at the first call, to an address such as "localhost:50051". */
  constructor(address: string, { tls, channelOptions }: ClientOptions = {}) {
    this.#client = new grpc.Client(address, credentials(tls), {
      "grpc.max_receive_message_length": -1, // the answer to a large batch passes 4 MiB
      // Without pings, a call to a server that has hung would wait for ever.
      "grpc.keepalive_time_ms": 10_000,
      "grpc.keepalive_timeout_ms": 10_000,
      ...(tls?.serverName && { "grpc.ssl_target_name_override": tls.serverName }),
      ...channelOptions,
    });
  }

  /** Cancels the calls in flight and closes the connection. */
  close(): void {
    for (const call of this.#calls) call.cancel();
    this.#client.close();
  }

  /** Translates one text. */
  async translate(request: Init<TranslateRequest>, options?: CallOptions): Promise<Translation> {
    const { translation } = await this.#unary(TRANSLATE, request, options);
    if (translation === undefined) throw itemError(undefined);
    return translation;
  }

  /** Translates many texts, in order. One that fails has its error in its place. */
  async batchTranslate(
    request: Init<BatchTranslateRequest>,
    options?: CallOptions,
  ): Promise<(Translation | ServerError)[]> {
    const { results } = await this.#unary(BATCH_TRANSLATE, request, options);
    return results.map((result) => result.translation ?? itemError(result.error));
  }

  /**
   * Yields messages whose `piece`s join to the text; the last also has the `translation`.
   * The call starts with the loop, and leaving the loop cancels it.
   */
  async *streamTranslate(
    request: Init<StreamTranslateRequest>,
    options: CallOptions = {},
  ): AsyncGenerator<StreamTranslateResponse, void, undefined> {
    const call = this.#client.makeServerStreamRequest(...start(STREAM_TRANSLATE, request, options));
    call.on("error", () => {}); // a cancelled call reports so after the loop has stopped listening
    const forget = this.#watch(call, options.signal);
    try {
      yield* call;
    } catch (error) {
      throw isServiceError(error) ? callError(error) : error;
    } finally {
      forget();
      call.cancel();
    }
  }

  /** Translates a whole file, whose format its name picks. */
  async translateFile(
    request: Init<TranslateFileRequest>,
    options?: CallOptions,
  ): Promise<TranslatedFile> {
    const { file } = await this.#unary(TRANSLATE_FILE, request, options);
    if (file === undefined) throw itemError(undefined);
    return file;
  }

  /** Gives the log-probability of each translation, in order, or an error in its place. */
  async score(
    request: Init<ScoreRequest>,
    options?: CallOptions,
  ): Promise<(PairScore | ServerError)[]> {
    const { results } = await this.#unary(SCORE, request, options);
    return results.map((result) => result.score ?? itemError(result.error));
  }

  /** Names the language of each text, in order. One that fails has its error in its place. */
  async detect(
    request: Init<DetectRequest>,
    options?: CallOptions,
  ): Promise<(Detection | ServerError)[]> {
    const { results } = await this.#unary(DETECT, request, options);
    return results.map((result) => result.detection ?? itemError(result.error));
  }

  /** Links the words of each sentence pair, in order. One that fails has its error in its place. */
  async align(
    request: Init<AlignRequest>,
    options?: CallOptions,
  ): Promise<(Alignment | ServerError)[]> {
    const { results } = await this.#unary(ALIGN, request, options);
    return results.map((result) => result.alignment ?? itemError(result.error));
  }

  /** The models on offer, in the order in which routing tries them. */
  async listModels(options?: CallOptions): Promise<Model[]> {
    return (await this.#unary(LIST_MODELS, {}, options)).models;
  }

  /** Changes a stored translation memory, or makes it, and gives it as it is now. */
  async updateTm(request: Init<UpdateTmRequest>, options?: CallOptions): Promise<Tm> {
    const writeId = request.writeId || randomUUID();
    const { tm } = await this.#unary(UPDATE_TM, { ...request, writeId }, options);
    if (tm === undefined) throw itemError(undefined);
    return tm;
  }

  /** The caller's stored translation memories, by name. */
  async listTms(options?: CallOptions): Promise<Tm[]> {
    return (await this.#unary(LIST_TMS, {}, options)).tms;
  }

  /** All of a stored translation memory, as TMX. */
  async exportTm(request: Init<ExportTmRequest>, options?: CallOptions): Promise<Uint8Array> {
    return (await this.#unary(EXPORT_TM, request, options)).content;
  }

  /** Deletes a stored translation memory. It is no error if there is none. */
  async deleteTm(request: Init<DeleteTmRequest>, options?: CallOptions): Promise<void> {
    const writeId = request.writeId || randomUUID();
    await this.#unary(DELETE_TM, { ...request, writeId }, options);
  }

  #unary<In, Out>(rpc: Rpc<In, Out>, request: Init<In>, options: CallOptions = {}): Promise<Out> {
    return new Promise((resolve, reject) => {
      const call = this.#client.makeUnaryRequest(
        ...start(rpc, request, options),
        (error, reply) => {
          forget();
          if (error) reject(callError(error));
          else resolve(reply!);
        },
      );
      const forget = this.#watch(call, options.signal);
    });
  }

  /** Lets `close` and the signal cancel a call, until the function that it returns is called. */
  #watch(call: Call, signal: AbortSignal | undefined): () => void {
    const cancel = () => call.cancel();
    this.#calls.add(call);
    signal?.addEventListener("abort", cancel);
    return () => {
      this.#calls.delete(call);
      signal?.removeEventListener("abort", cancel);
    };
  }
}

interface Call {
  cancel(): void;
}

interface Rpc<In, Out> {
  path: string;
  serialize(request: Init<In>): Buffer;
  deserialize(bytes: Buffer): Out;
}

function rpc<In, Out>(
  name: string,
  input: { encode(message: In): { finish(): Uint8Array }; fromPartial(fields: never): In },
  output: { decode(bytes: Uint8Array): Out },
): Rpc<In, Out> {
  return {
    path: `/wordferry.v1.${name}`,
    // Init differs from the generated DeepPartial only in taking read-only arrays.
    serialize: (request) => Buffer.from(input.encode(input.fromPartial(request as never)).finish()),
    deserialize: (bytes) => output.decode(bytes),
  };
}

const TRANSLATE = rpc("TranslationService/Translate", TranslateRequest, TranslateResponse);
const BATCH_TRANSLATE = rpc(
  "TranslationService/BatchTranslate",
  BatchTranslateRequest,
  BatchTranslateResponse,
);
const STREAM_TRANSLATE = rpc(
  "TranslationService/StreamTranslate",
  StreamTranslateRequest,
  StreamTranslateResponse,
);
const TRANSLATE_FILE = rpc(
  "TranslationService/TranslateFile",
  TranslateFileRequest,
  TranslateFileResponse,
);
const SCORE = rpc("TranslationService/Score", ScoreRequest, ScoreResponse);
const DETECT = rpc("TranslationService/Detect", DetectRequest, DetectResponse);
const ALIGN = rpc("AlignmentService/Align", AlignRequest, AlignResponse);
const LIST_MODELS = rpc("ModelService/ListModels", ListModelsRequest, ListModelsResponse);
const UPDATE_TM = rpc("TmService/UpdateTm", UpdateTmRequest, UpdateTmResponse);
const LIST_TMS = rpc("TmService/ListTms", ListTmsRequest, ListTmsResponse);
const EXPORT_TM = rpc("TmService/ExportTm", ExportTmRequest, ExportTmResponse);
const DELETE_TM = rpc("TmService/DeleteTm", DeleteTmRequest, DeleteTmResponse);

/** The arguments with which gRPC starts a call. */
function start<In, Out>(rpc: Rpc<In, Out>, request: Init<In>, options: CallOptions) {
  const { timeoutMs = Infinity, signal, metadata = {} } = options;
  if (signal?.aborted) {
    const cause: unknown = signal.reason;
    throw new ServerError(grpc.status.CANCELLED, "", "Cancelled before it began.", { cause });
  }
  const headers = new grpc.Metadata();
  for (const [name, value] of Object.entries(metadata)) headers.set(name, value);
  const deadline = Date.now() + timeoutMs;
  return [rpc.path, rpc.serialize, rpc.deserialize, request, headers, { deadline }] as const;
}

function credentials(tls: Tls | undefined): grpc.ChannelCredentials {
  if (tls === undefined) return grpc.credentials.createInsecure();
  const bytes = (pem?: string | Uint8Array) => (pem === undefined ? null : Buffer.from(pem));
  return grpc.credentials.createSsl(bytes(tls.ca), bytes(tls.key), bytes(tls.cert));
}

function isServiceError(error: unknown): error is grpc.ServiceError {
  return error instanceof Error && "metadata" in error;
}
