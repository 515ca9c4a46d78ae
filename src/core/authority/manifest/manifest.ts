import * as v from "valibot";
import { type Ref, RUN_LIMITS } from "../../air/model.ts";
import type { Place } from "../../errors/diagnostic.ts";
import { type JsonDocument, parseJsonc } from "../../json/jsonc.ts";
import { checkShape, dictionary, nonEmptyText, object, oneOf, schemaKey, wholeNumber } from "../../json/shape.ts";
import { MAX_DOCUMENT_BYTES } from "../../limits.ts";
import {
  type Binding,
  binding,
  handle,
  MAX_TIMEOUT_MS,
  period,
  POLICY_KEYS,
  ref,
  type WrittenBinding,
} from "./binding.ts";
import { clients } from "./clients.ts";
import { resolveBindings } from "./resolve_bindings.ts";
import { servers } from "./servers.ts";

export { type Binding, DEFAULT_MAX_PAYLOAD_BYTES, DEFAULT_TIMEOUT_MS, type McpHandler } from "./binding.ts";

export const MANIFEST_VERSION = "touba-manifest-v1";

const trigger = object({
  enabled: v.boolean(),
  source: v.optional(object({ kind: oneOf(["schedule", "request", "webhook"]) })),
  signature: v.optional(object({ scheme: oneOf(["touba", "github", "stripe", "standard_webhooks"]), secret: handle })),
  limits: v.optional(object({
    max_runs_per_day: v.optional(wholeNumber(1)),
    timeout_ms: v.optional(wholeNumber(1, MAX_TIMEOUT_MS)),
  })),
  payload: v.optional(object({ max_bytes: v.optional(wholeNumber(1, MAX_DOCUMENT_BYTES)) })),
});

export const runLimits = v.optional(object(v.entriesFromList(RUN_LIMITS, v.optional(wholeNumber(0)))), {});

const untrustedData = object({
  action: v.optional(oneOf(["ask", "refuse"]), "ask"),
  inputs: v.optional(v.array(nonEmptyText), () => []),
  approval_policy: v.optional(object(POLICY_KEYS)),
});

export const manifestSchema = object({
  ...schemaKey,
  manifest_version: oneOf([MANIFEST_VERSION]),
  bindings: v.optional(dictionary(ref("tool"), binding as v.GenericSchema<unknown, WrittenBinding>), {}),
  servers: v.optional(servers, {}),
  clients: v.optional(clients, {}),
  agent_secret_scopes: v.optional(dictionary(ref("agent"), v.array(handle)), {}),
  provider_secrets: v.optional(v.array(handle), () => []),
  run_limits: runLimits,
  triggers: v.optional(dictionary(ref("trigger"), trigger), {}),
  untrusted_data: v.optional(untrustedData),
  /** How long the journal keeps the runs that have ended, with their values, and the audit's events. */
  retention: v.optional(object({ values: v.optional(period), events: v.optional(period) })),
});

export type WrittenManifest = JsonDocument<v.InferOutput<typeof manifestSchema>>;

type Contents = Omit<WrittenManifest["value"], "bindings"> & { bindings: Map<Ref, Binding> };

/** What a person reviewed and granted, with defaults filled in. Paths in it are relative to `file`. */
export interface Manifest extends JsonDocument<Contents> {
  /**
   * The compiled matcher of each `pattern` in its rules. They are added after parsing, since the engine is slow to
   * load.
   */
  patterns?: ReadonlyMap<string, (text: string) => boolean>;
}

export function parseManifest(text: string, file: string): Manifest {
  const code = "InvalidToolBindingManifest";
  return resolveBindings(checkShape(parseJsonc(text, { file, code, keepsLongIntegers: true }), manifestSchema, code));
}

/** Where a field of a tool's binding is written, or the binding itself when the field is absent. */
export function placeInBinding(manifest: Manifest, toolRef: Ref, ...path: (string | number)[]): Place {
  return manifest.placeOf(["bindings", toolRef, ...path]);
}
