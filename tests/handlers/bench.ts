import assert from "node:assert/strict";
import { LeakGuard } from "../../src/core/authority/leaks/leak_guard.ts";
import { ToubaError } from "../../src/core/errors/touba_error.ts";
import { parseManifest } from "../../src/core/authority/manifest/manifest.ts";
import { sdkPackage } from "../../src/tooling/scaffold/install_sdk.ts";
import { type HandlerDiagnostic, ProcessHandlers } from "../../src/platform/handlers/process_handlers.ts";
import { Folder } from "../support/touba.ts";

export const TOOL = "tool:demo/Work";
export const SECRET = "tb_test_7Qx9Lm2Vw4";

export interface Setup {
  files?: Record<string, unknown>;
  /** Fields of the binding. Its grants are also what the tool requires, unless `requires` says otherwise. */
  binding: Record<string, unknown>;
  requires?: string[];
  otherBindings?: Record<string, unknown>;
  unreadable?: string[];
  unwritable?: string[];
  reserved?: string[];
  /** More of what all handlers of a run share. */
  site?: Record<string, unknown>;
}

/** For a mock that keeps its ledger beside the manifest, or tells its process id. */
export const UNCONFINED = { sandbox: { required: false } };

/** One bound tool in a folder of its own, called as the gate would call it. Declare it with `await using`. */
export class Bench {
  readonly folder;
  readonly handlers;
  readonly manifest;
  readonly binding;
  readonly tool;
  readonly diagnostics: HandlerDiagnostic[] = [];
  readonly refusals: unknown[] = [];
  /** What the profile holds now. A call that gives secrets replaces them. */
  secrets: Record<string, string> = {};

  constructor({ files, binding, requires, otherBindings, unreadable = [], unwritable = [], reserved, site }: Setup) {
    const bindings = { [TOOL]: { timeout_ms: 60_000, ...binding }, ...otherBindings };
    this.folder = new Folder({ ...files, "touba.manifest.json": { manifest_version: "touba-manifest-v1", bindings } });
    const manifest = parseManifest(this.folder.read("touba.manifest.json"), this.folder.path("touba.manifest.json"));
    this.manifest = manifest;
    this.binding = manifest.value.bindings.get(TOOL)!;
    this.tool = { ref: TOOL, requires: requires ?? this.binding.grants, secrets: this.binding.secrets, memories: [] };
    this.handlers = new ProcessHandlers({
      protectedPaths: {
        unreadable: unreadable.map((path) => this.folder.path(path)),
        unwritable: unwritable.map((path) => this.folder.path(path)),
      },
      reservedVariables: new Set(reserved),
      secrets: { current: () => this.#view() },
      ...site,
      onDiagnostic: (diagnostic) => this.diagnostics.push(diagnostic),
    });
  }

  #view() {
    const resolve = (handle: string) => {
      if (handle in this.secrets) return this.secrets[handle];
      throw new ToubaError("SecretHandleRevoked", `${handle} is revoked`, { help: "" });
    };
    return { guard: new LeakGuard(Object.entries(this.secrets)), resolve };
  }

  admit() {
    return this.handlers.admit(this.tool, this.binding, this.manifest);
  }

  async call(...given: Parameters<Bench["dispatchOf"]>) {
    const call = this.dispatchOf(...given);
    return await (await this.handlers.reserve(call)).dispatch(call);
  }

  dispatchOf(
    input: unknown = null,
    { secrets = this.secrets, signal = new AbortController().signal, fields = {} } = {},
  ) {
    this.secrets = secrets;
    const { tool, binding } = this;
    const request = {
      protocol: "touba-tool-handler-v1",
      operation: "invoke",
      tool_ref: TOOL,
      call_id: "call:1",
      execution_context: { run_id: "run:1", caller_ref: null, agent_ref: null, agent_invocation_id: null },
      arguments: { input },
      grants: binding.grants,
      secret_handles: binding.secrets,
      memory_accesses: [],
      limits: { timeout_ms: binding.timeout_ms, max_payload_bytes: binding.max_payload_bytes },
      ...fields,
    };
    const onRefusedHost = (refusal) => this.refusals.push(refusal);
    return { tool, binding, manifest: this.manifest, caller: {}, request, secrets, signal, onRefusedHost };
  }

  async response(...call: Parameters<Bench["call"]>) {
    const reply = await this.call(...call);
    assert.equal(reply.kind, "answered", reply.error?.message);
    return reply.response;
  }

  async value(...call: Parameters<Bench["call"]>) {
    const response = await this.response(...call);
    assert.ok(response.ok, JSON.stringify(response));
    return response.value;
  }

  /** Checks how a call fails, and returns its error. */
  async failure(kind: "lost" | "unsent", code: string, ...call: Parameters<Bench["call"]>) {
    const reply = await this.call(...call);
    assert.deepEqual([reply.kind, reply.error?.code], [kind, code], reply.error?.message ?? JSON.stringify(reply));
    return reply.error;
  }

  async [Symbol.asyncDispose]() {
    await this.handlers.close();
    this.folder[Symbol.dispose]();
  }
}

/** An SDK handler whose `run` has this body, and sees `request` and `context`. */
export function sdkHandler(body: string, before = "") {
  return `${before}
import { createToolResult, defineTool, ToubaHandlerError } from "@touba/sdk";
await defineTool({ toolRef: "${TOOL}", inputSignature: [{ name: "input", type_ref: "Text" }],
  run: async ({ request, context }) => {
${body}
} });
`;
}

export function handler(command: string, args: string[], more = {}) {
  return { kind: "process", command, args, ...more };
}

/** A process that has ended and that nobody has waited for yet is not running. */
export function isRunning(pid: number) {
  try {
    Deno.kill(pid, 0);
    return Deno.build.os !== "linux" || !/\) Z /.test(Deno.readTextFileSync(`/proc/${pid}/stat`));
  } catch {
    return false;
  }
}

/** A bench for one JavaScript file, `handlers/work.mjs`, with the SDK wherever the runtime finds it. */
export function benchFor(command: "deno" | "node", source: string, { keepAlive = false, env = [], ...setup } = {}) {
  const bench = new Bench({
    ...setup,
    files: { "handlers/work.mjs": source, ...setup.files },
    binding: {
      handler: handler(command, ["handlers/work.mjs"], { keep_alive: keepAlive, env }),
      ...UNCONFINED,
      ...setup.binding,
    },
  });
  if (command === "node") copySdk(bench.folder);
  return bench;
}

let sdk: Record<string, string> | undefined;

export function copySdk(folder: Folder) {
  sdk ??= sdkPackage();
  for (const [name, text] of Object.entries(sdk)) folder.write(`node_modules/@touba/sdk/${name}`, text);
}

/** A loopback server that counts what it hears. Declare it with `await using`. */
export function listen(answer: (request: Request) => Response = () => new Response("heard")) {
  const heard: string[] = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    heard.push(request.url);
    return answer(request);
  });
  const { port } = server.addr;
  const host = `127.0.0.1:${port}`;
  return { heard, port, host, url: `http://${host}/`, [Symbol.asyncDispose]: () => server.shutdown() };
}
