import { CAPABILITIES, DISTINCT_FROM } from "../../air/model.ts";
import { SECRET_HANDLE } from "../../air/refs.ts";
import { filePath, FORWARD_SLASHES } from "../../json/file_path.ts";
import { isObject } from "../../json/is_object.ts";
import { dictionary, either, nonEmptyText, object, oneOf, wholeNumber } from "../../json/shape.ts";
import { MAX_DOCUMENT_BYTES } from "../../limits.ts";
import { parseHostEntry } from "../grants/host_list.ts";
import type { Listed } from "../servers/pins.ts";
import { condition } from "./rule_schema.ts";

/** The schema of a binding. Its keys come in three groups (launch, process and call), which `servers` reuses. */
import * as v from "valibot";

export const DEFAULT_TIMEOUT_MS = 5000;
export const DEFAULT_MAX_PAYLOAD_BYTES = 1024 * 1024;

/** Timers overflow past this, and would fire at once. */
export const MAX_TIMEOUT_MS = 2 ** 31 - 1;

const MAX_RETRY_ATTEMPTS = 100;

/** Matches a path to code written with backslashes. Other arguments may have backslashes, since one may be a regex. */
const WINDOWS_PATH_TO_CODE = /^[\w.:@/ -]*(\\[\w.@/ -]+)+\.([cm]?[jt]sx?|py|rb|sh|jar|json)$/;

export function ref(kind: string): v.GenericSchema<string> {
  return v.pipe(v.string(), v.regex(new RegExp(`^${kind}:[\\w.]+/\\w+$`), `a ref such as "${kind}:my.module/Name"`));
}

function listOf<Item extends v.GenericSchema>(item: Item): v.GenericSchema<unknown, v.InferOutput<Item>[]> {
  return v.optional(v.array(item), () => []);
}

function hasKind(input: unknown, kind: string): boolean {
  return (input as { kind?: unknown } | null)?.kind === kind;
}

export const handle = v.pipe(v.string(), v.regex(SECRET_HANDLE, 'a handle such as "API_KEY", never a value'));
const names = v.array(nonEmptyText);
const paths = v.array(filePath);
const variableName = v.pipe(v.string(), v.regex(/^[A-Za-z_]\w*$/, 'the name of a variable, such as "HTTPS_PROXY"'));
const argument = v.pipe(v.string(), v.check((text) => !WINDOWS_PATH_TO_CODE.test(text), FORWARD_SLASHES));

/** How a handler's process is started. */
export const LAUNCH_KEYS = {
  command: filePath,
  args: listOf(argument),
  cwd: v.optional(filePath),
  env: listOf(variableName),
  /** Literal values that are not secret. */
  variables: v.optional(dictionary(variableName, v.string()), {}),
};

const processHandler = object({ kind: oneOf(["process"]), ...LAUNCH_KEYS, keep_alive: v.optional(v.boolean(), false) });

const MCP_TOOL_KEYS = {
  kind: oneOf(["mcp"]),
  /** The tool's name on its server. */
  tool: nonEmptyText,
  /** Details of a field or an enum member that the language cannot express, keyed by `Type.name`. */
  wire: v.optional(
    dictionary(
      v.pipe(v.string(), v.regex(/^\w+\.\w+$/, 'a field or a member, such as "ReadFileRequest.path"')),
      object({
        name: v.optional(v.string()),
        description: v.optional(v.string()),
        none_is_null: v.optional(v.boolean()),
      }),
    ),
    {},
  ),
};

/** A server that the binding starts by itself, with the digest of its tool's description and schemas as reviewed. */
const inlineMcpHandler = object({
  ...MCP_TOOL_KEYS,
  ...LAUNCH_KEYS,
  tool_digest: object({ kind: oneOf(["sha256"]), value: v.pipe(v.string(), v.regex(/^[0-9a-f]{64}$/, "a SHA-256")) }),
});

const REQUEST = /^([A-Z]+|\*) \/[!-~]*$/;

/** A secret may not go in these headers: Touba writes them itself, or they are meant for a proxy. */
const CONNECTION_HEADERS = /^(host|connection|content-length|transfer-encoding|accept-encoding|proxy-.*)$/i;

const host = v.pipe(
  v.string(),
  v.check((text) => parseHostEntry(text) !== undefined, 'a host such as "api.example.com", with no scheme or path'),
);

const request = v.pipe(
  v.string(),
  v.check(
    (text) => REQUEST.test(text) && !/[?#]/.test(text),
    'a method in capitals and a path with no query, such as "GET /repos/acme/*"',
  ),
);

const header = v.pipe(
  v.string(),
  v.check((name) => /^[\w-]+$/.test(name) && !CONNECTION_HEADERS.test(name), 'a header such as "x-api-key"'),
);

export const brokeredSecret = v.pipe(
  object({
    hosts: v.pipe(v.array(host), v.nonEmpty("a list of at least one host")),
    header: v.optional(header),
    query: v.optional(nonEmptyText),
    requests: v.optional(v.array(request)),
  }),
  v.check(({ header, query }) => header === undefined || query === undefined, "given a header or a query, not both"),
);

export const SANDBOX_KEYS = {
  /** Its default depends on the rest of the binding, and `layersOf` has the rule. */
  required: v.optional(v.boolean()),
  network_hosts: v.optional(names),
  other_hosts: v.optional(oneOf(["refuse", "ask"])),
  read_paths: v.optional(paths),
  write_paths: v.optional(paths),
  code_paths: v.optional(paths),
  commands: v.optional(paths),
  git_writable: v.optional(v.boolean(), false),
  max_memory_mb: v.optional(wholeNumber(1)),
  max_processes: v.optional(wholeNumber(1)),
};

/** What a handler's process is given. */
export const PROCESS_KEYS = {
  grants: listOf(oneOf(CAPABILITIES)),
  secrets: listOf(handle),
  brokered_secrets: v.optional(dictionary(handle, brokeredSecret), {}),
  memories: listOf(object({ ref: ref("memory"), access: oneOf(["read", "write"]) })),
  sandbox: v.optional(object(SANDBOX_KEYS), {}),
  logs: v.optional(v.boolean(), false),
  handler_package: v.optional(object({
    name: v.optional(nonEmptyText),
    version: v.optional(nonEmptyText),
    package_root: v.optional(filePath),
    files: v.optional(paths),
    dependency_artifacts: v.optional(paths),
  })),
};

/** Who may sign an approval, and by when. */
export const POLICY_KEYS = {
  role: v.optional(nonEmptyText),
  exclude_signers: v.optional(names),
  timeout_ms: v.optional(wholeNumber(1)),
  distinct_from: v.optional(oneOf(DISTINCT_FROM)),
};

const noEffect = object({ kind: v.literal("none", '"none" or "external_write"') });
const externalWrite = object({
  kind: oneOf(["external_write"]),
  retry_mode: oneOf(["idempotency_key", "reconcile", "none"]),
});

export const period = v.pipe(
  v.string(),
  v.regex(/^[1-9]\d{0,4}[smhd]$/, 'a period such as "30s", "15m", "12h" or "1d"'),
);

const rateLimit = v.pipe(
  object({
    calls: v.optional(wholeNumber(0)),
    per: period,
    sum: v.optional(dictionary(nonEmptyText, v.pipe(v.number(), v.minValue(0, "at least 0"))), {}),
  }),
  v.check(({ calls, sum }) => calls !== undefined || sum.size > 0, "given calls or a sum to bound"),
);

/** The keys that govern one call. None has a default here, so that it is clear which ones a server's tool overrides. */
export const CALL_KEYS = {
  timeout_ms: v.optional(wholeNumber(1, MAX_TIMEOUT_MS)),
  max_payload_bytes: v.optional(wholeNumber(1, MAX_DOCUMENT_BYTES)),
  payload_constraints: v.optional(object({ input: v.optional(condition, {}), output: v.optional(condition, {}) })),
  effect_contract: v.optional(
    either([noEffect, externalWrite], (input) => hasKind(input, "external_write") ? externalWrite : noEffect),
  ),
  approval_policy: v.optional(object({ ...POLICY_KEYS, unless: v.optional(v.array(condition)) })),
  retry: v.optional(object({
    attempts: wholeNumber(1, MAX_RETRY_ATTEMPTS),
    delay_ms: v.optional(wholeNumber(0, MAX_TIMEOUT_MS), 200),
    codes: v.optional(names),
  })),
  rate_limit: v.optional(rateLimit),
  trust: v.optional(object({
    result: v.optional(oneOf(["trusted", "lookup", "untrusted"])),
    targets: v.optional(names),
    allow: v.optional(v.array(condition)),
  })),
};

/** A binding to a tool of one of the manifest's `servers`. What its process is given is written on the server. */
const toServer = object({ handler: object({ ...MCP_TOOL_KEYS, server: nonEmptyText }), ...CALL_KEYS });

const toProcess = object({
  handler: either(
    [processHandler, inlineMcpHandler],
    (input) => hasKind(input, "mcp") ? inlineMcpHandler : processHandler,
  ),
  ...PROCESS_KEYS,
  ...CALL_KEYS,
  timeout_ms: v.optional(wholeNumber(1, MAX_TIMEOUT_MS), DEFAULT_TIMEOUT_MS),
  max_payload_bytes: v.optional(wholeNumber(1, MAX_DOCUMENT_BYTES), DEFAULT_MAX_PAYLOAD_BYTES),
});

export const binding = either(
  [toProcess, toServer],
  (input) => isObject(input) && isObject(input.handler) && "server" in input.handler ? toServer : toProcess,
);

export type WrittenBinding = v.InferOutput<typeof toProcess> | BindingToServer;
export type BindingToServer = v.InferOutput<typeof toServer>;

/** A tool of an MCP server, with how to reach that server, whether it was written inline or under `servers`. */
export type McpHandler = Omit<v.InferOutput<typeof inlineMcpHandler>, "tool_digest"> & {
  /** The server's key in `servers`. A server that is written inline has no name, and serves only its bindings. */
  server?: string;
  url?: string;
  headers?: Map<string, string>;
  /**
   * The tool as it was reviewed: its whole pin, or its digest for an inline server. With neither it cannot be called.
   */
  pinned?: Listed;
  tool_digest?: v.InferOutput<typeof inlineMcpHandler>["tool_digest"];
};

export type Binding = Omit<v.InferOutput<typeof toProcess>, "handler" | "rate_limit"> & {
  handler: v.InferOutput<typeof processHandler> | McpHandler;
  /** The calls of all tools whose limits have one `shared_as` are counted together. */
  rate_limit?: v.InferOutput<typeof rateLimit> & { shared_as?: string };
  /**
   * Set when a program's tool calls a tool of one of `servers`. It holds the server's rules for that tool, which apply
   * besides this binding's own, or `false` if the server hides the tool.
   */
  served?: Binding | false;
  /**
   * The roles that may call a server's tool, from its entry or else from the server. They bind only signed-in callers.
   */
  roles?: string[];
  /** The client's name, if this binding stands for one of the manifest's `clients`. */
  client?: string;
};
