/** Runs the scenarios of test_clients.py with the Node client. */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { json } from "node:stream/consumers";

import { Client, ServerError, sliceText, type Span, Status } from "wordferry-client";

interface Connection {
  address: string;
  tls?: { ca?: string; cert?: string; key?: string; serverName?: string };
}

interface Scenario {
  name: string;
  call: string;
  connection: string;
  request: object;
  metadata?: Record<string, string>;
  timeoutMs?: number;
  stopAfter?: number;
  text: string;
  spans: (Span | null)[];
}

function connect({ address, tls }: Connection): Client {
  const read = (path?: string) => (path ? readFileSync(path) : undefined);
  return new Client(address, {
    tls: tls && { ...tls, ca: read(tls.ca), cert: read(tls.cert), key: read(tls.key) },
  });
}

function failure(error: unknown) {
  if (!(error instanceof ServerError)) throw error;
  return { error: { code: error.code, reason: error.reason, message: error.message } };
}

function items(field: string, results: object[]) {
  return { results: results.map((r) => (r instanceof ServerError ? failure(r) : { [field]: r })) };
}

async function run(client: Client, scenario: Scenario): Promise<object> {
  const { request, timeoutMs, metadata } = scenario;
  const options = { timeoutMs, metadata };
  switch (scenario.call) {
    case "Translate":
      return { translation: await client.translate(request, options) };
    case "BatchTranslate":
      return items("translation", await client.batchTranslate(request, options));
    case "TranslateFile": {
      const content = Buffer.from((request as { content: string }).content, "base64");
      const file = await client.translateFile({ ...request, content }, options);
      return { file: { ...file, content: Buffer.from(file.content).toString("base64") } };
    }
    case "Score":
      return items("score", await client.score(request, options));
    case "Detect":
      return items("detection", await client.detect(request, options));
    case "Align":
      return items("alignment", await client.align(request, options));
    case "ListModels":
      return { models: await client.listModels(options) };
    case "UpdateTm":
      return { tm: await client.updateTm(request, options) };
    case "ListTms":
      return { tms: await client.listTms(options) };
    case "ExportTm":
      return { tmx: Buffer.from(await client.exportTm(request, options)).toString() };
    case "DeleteTm":
      await client.deleteTm(request, options);
      return {};
    case "StreamTranslate": {
      const pieces = [];
      let translation;
      for await (const message of client.streamTranslate(request, options)) {
        if (message.piece) pieces.push(message.piece);
        translation = message.translation;
        if (pieces.length === scenario.stopAfter) break;
      }
      return { pieces, translation };
    }
    case "slice":
      return { slices: scenario.spans.map((span) => sliceText(scenario.text, span ?? undefined)) };
    default:
      throw new Error(`Unknown call ${scenario.call}`);
  }
}

/** The ways to cancel that only this client has, on a request that takes long. */
async function checkCancelling(connection: Connection, request: object) {
  const client = connect(connection);
  const cancelled = { name: "ServerError", code: Status.CANCELLED };
  await assert.rejects(client.translate(request, { signal: AbortSignal.abort() }), cancelled);
  await assert.rejects(client.translate(request, { signal: AbortSignal.timeout(20) }), cancelled);
  const stream = client.streamTranslate(request, { signal: AbortSignal.timeout(20) });
  await assert.rejects(async () => {
    for await (const message of stream) assert.equal(message.translation, undefined);
  }, cancelled);
  const inFlight = client.translate(request);
  client.close();
  await assert.rejects(inFlight, cancelled);
}

const job = (await json(process.stdin)) as {
  connections: Record<string, Connection>;
  scenarios: Scenario[];
};
const clients = new Map(Object.entries(job.connections).map(([name, c]) => [name, connect(c)]));
const outcomes: Record<string, object> = {};
for (const scenario of job.scenarios) {
  outcomes[scenario.name] = await run(clients.get(scenario.connection)!, scenario).catch(failure);
}
for (const client of clients.values()) client.close();

const slow = job.scenarios.find((scenario) => scenario.name === "deadline")!;
await checkCancelling(job.connections[slow.connection]!, slow.request);
console.log(JSON.stringify(outcomes));
