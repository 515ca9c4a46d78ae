/**
 * The small part of JSON-RPC and MCP that a gateway needs. The SDK's client and server parse each message into their
 * own schemas, which drops unknown fields and costs more than all of Touba's checks, so Touba speaks the protocol
 * directly.
 */

import { countValues } from "../../core/json/count_values.ts";
import { isObject } from "../../core/json/is_object.ts";
import { parseJson } from "../../core/json/parse_json.ts";
import type { Listener } from "../../core/runtime/ports/client.ts";

export type Json = Record<string, unknown>;
export type RequestId = string | number;

export interface ErrorBody {
  code: number;
  message: string;
  data?: unknown;
}

export interface Message {
  jsonrpc: "2.0";
  id?: RequestId | null;
  method?: string;
  params?: Json;
  result?: unknown;
  error?: ErrorBody;
}

/** Thrown to answer a request with an error. */
export class RpcError extends Error {
  constructor(readonly body: ErrorBody) {
    super(body.message);
  }
}

export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
export const INTERNAL_ERROR = -32603;
export const RESOURCE_NOT_FOUND = -32002;
export const HEADER_MISMATCH = -32020;
export const UNSUPPORTED_REVISION = -32022;
export const URL_ELICITATION_REQUIRED = -32042;

/** The revisions that begin with `initialize`, newest first. */
export const HANDSHAKE_REVISIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"];
/** This revision has no sessions. Each request says who sends it, and a server asks by answering `input_required`. */
export const STATELESS_REVISION = "2026-07-28";

/** The keys of `_meta` under the stateless revision. */
export const META = {
  revision: "io.modelcontextprotocol/protocolVersion",
  clientInfo: "io.modelcontextprotocol/clientInfo",
  capabilities: "io.modelcontextprotocol/clientCapabilities",
  logLevel: "io.modelcontextprotocol/logLevel",
  serverInfo: "io.modelcontextprotocol/serverInfo",
  subscriptionId: "io.modelcontextprotocol/subscriptionId",
} as const;

export const NOBODY: Listener = {
  notify() {},
  ask: () => Promise.reject(methodNotFound()),
};

export function methodNotFound(): RpcError {
  return new RpcError({ code: METHOD_NOT_FOUND, message: "Method not found" });
}

export function noAnswer(): RpcError {
  return new RpcError({ code: INTERNAL_ERROR, message: "The client gave no answer" });
}

/** How much of each end of a long message is searched for its id. */
export const END_LENGTH = 256;

/**
 * Finds the id of a message that was too long to keep, from its first and last characters. Writers put the id before or
 * after the long part, and an id in either place can only be the message's own.
 */
export function idOfLongMessage(head: string, tail = head): RequestId | undefined {
  const [id, field] = [String.raw`"id"\s*:\s*(\d+|"[\w.:-]*")`, String.raw`"(?:jsonrpc|method)"\s*:\s*"[^"\\]*"`];
  const found = new RegExp(String.raw`^\s*\{\s*(?:${field}\s*,\s*)*${id}\s*,`).exec(head.slice(0, END_LENGTH)) ??
    new RegExp(String.raw`,\s*${id}\s*(?:,\s*${field}\s*)*\}\s*$`).exec(tail.slice(-END_LENGTH));
  return found ? parseJson(found[1]!) as RequestId : undefined;
}

export function isMessage(value: unknown): value is Message {
  if (!isObject(value) || value.jsonrpc !== "2.0") return false;
  const { id, method, params } = value;
  if (!(id === undefined || id === null || typeof id === "string" || typeof id === "number")) return false;
  if (method === undefined) return "result" in value || "error" in value;
  return typeof method === "string" && (params === undefined || params === null || isObject(params));
}

/** The id of a request of Touba's, from its answer. Touba's ids are numbers, and some servers give them back as text. */
export function ownId(id: Message["id"]): Message["id"] {
  return typeof id === "string" && /^\d{1,15}$/.test(id) ? Number(id) : id;
}

export function isErrorBody(value: unknown): value is ErrorBody {
  return isObject(value) && typeof value.code === "number" && typeof value.message === "string";
}

/** `value` if it is an object, or else an empty one: for the parts of a message that a peer may leave out. */
export function objectOf(value: unknown): Json {
  return isObject(value) ? value : {};
}

export const MAX_VALUES = 2_000_000;

/** Whether a message holds so many small values that reading it would take gigabytes. */
export function hasTooManyValues(text: string): boolean {
  return text.length > MAX_VALUES && countValues(text) > MAX_VALUES;
}

/** The error to send to a peer. Only an `RpcError` is meant for it, so any other becomes "Internal error". */
export function errorBodyOf(thrown: unknown): ErrorBody {
  return thrown instanceof RpcError ? thrown.body : { code: INTERNAL_ERROR, message: "Internal error" };
}
