import { ToubaError } from "../../../core/errors/touba_error.ts";
import { countValues } from "../../../core/json/count_values.ts";
import { deferJsonc, type JsonDocument, parseJsonc } from "../../../core/json/jsonc.ts";
import { MAX_VALUE_ITEMS } from "../../../core/limits.ts";
import { within } from "../../../core/runtime/within.ts";

/** A body may take this long, plus one millisecond for each `MIN_BYTES_PER_MS` of its size. */
const BODY_TIMEOUT_MS = 10_000;
const MIN_BYTES_PER_MS = 32;

/** Reads a request's body. A stalled one times out, since it would otherwise hold its connection for good. */
export async function readBody(request: Request, maxBytes: number, timeoutMs = BODY_TIMEOUT_MS): Promise<Uint8Array> {
  const size = Math.min(Number(request.headers.get("content-length") ?? maxBytes), maxBytes);
  const bytes = await within(timeoutMs + size / MIN_BYTES_PER_MS, readUpTo(request, maxBytes));
  if (bytes) return bytes;
  throw new ToubaError("RequestTimeout", "the body did not arrive in time", { help: "send the request again" });
}

/** Stops reading as soon as the bytes pass `maxBytes`, whatever the request says of its length. */
async function readUpTo(request: Request, maxBytes: number): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let size = Number(request.headers.get("content-length"));
  try {
    if (size <= maxBytes && request.headers.has("content-length")) return await request.bytes();
    if (size === 0) {
      for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
        if ((size += chunk.length) > maxBytes) break;
        chunks.push(chunk);
      }
    }
  } catch {
    throw invalidRequest("the body broke off", "send the request again");
  }
  if (size <= maxBytes) return await new Blob(chunks as BlobPart[]).bytes();
  throw new ToubaError("RequestBodyTooLarge", `the body is larger than the limit of ${maxBytes} bytes`, {
    help: "send less, such as a reference to the data",
  });
}

/** With `defers`, parsing is lazy, so that the caller can refuse a long body before its values are built. */
export function parseBody(bytes: Uint8Array, { defers = false } = {}): JsonDocument {
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw invalidRequest("the body is not UTF-8 text", "send JSON in UTF-8, uncompressed");
  }
  // Counting is far quicker than a walk, and `parseJsonc` refuses what holds too many values.
  const parse = defers && countValues(text) <= MAX_VALUE_ITEMS ? deferJsonc : parseJsonc;
  return parse(text, { file: "the body", code: "InvalidRequest", maxValues: MAX_VALUE_ITEMS });
}

export function invalidRequest(message: string, help: string): ToubaError {
  return new ToubaError("InvalidRequest", message, { help });
}
