import assert from "node:assert/strict";
import { Program } from "../../src/core/air/program.ts";
import { LeakGuard } from "../../src/core/authority/leaks/leak_guard.ts";
import { parseManifest } from "../../src/core/authority/manifest/manifest.ts";
import { compile } from "../../src/core/compiler/compile.ts";
import { execute } from "../../src/core/runtime/execute.ts";
import { fanOutByKey } from "../../src/core/runtime/fan_out.ts";
import { startedBranches } from "../../src/core/runtime/journal_keys.ts";
import { withPatterns } from "../../src/platform/project/with_patterns.ts";

export const READ = { effect_contract: { kind: "none" } };
export const TRUSTED_READ = { ...READ, trust: { result: "trusted" } };

/**
 * Module `t` behind the real gate, with functions for handlers and a Map for a journal, for tests that need many runs.
 * A binding's `answer` takes the arguments and the dispatch, and gives a value, or a whole reply under `reply`.
 */
export class Gated {
  records = new Map();
  sent = [];
  secrets = { current: () => ({ guard: new LeakGuard([]), resolve: () => "value" }) };
  now = 0;
  time = { now: () => this.now, sleep: (ms) => Promise.resolve(void (this.now += ms)), maxInlineWaitMs: Infinity };

  constructor(source, bindings, rest = {}) {
    const { air, diagnostics } = compile({ file: "t.tb", text: `module t\n\n${source}` });
    assert.ok(air, `${JSON.stringify(diagnostics, null, 1)}\n${source}`);
    Object.assign(this, { program: new Program(air), bindings: { ...bindings }, rest });
  }

  rebind(name, changes) {
    this.bindings[name] = { ...this.bindings[name], ...changes };
  }

  manifest() {
    const handler = { kind: "process", command: "deno", args: ["handlers/h.ts"] };
    const bindings = Object.entries(this.bindings).map(([name, keys]) => [`tool:t/${name}`, { handler, ...keys }]);
    const value = { manifest_version: "touba-manifest-v1", bindings: Object.fromEntries(bindings), ...this.rest };
    return withPatterns(parseManifest(JSON.stringify(value), "/project/m.json"));
  }

  /** The calls that were sent, as `Name(arguments)`. */
  get calls() {
    return this.sent.map(({ tool_ref, arguments: args }) => `${tool_ref.split("/")[1]}(${Object.values(args)})`);
  }

  dispatch = async (call) => {
    this.sent.push(call.request);
    const value = await this.bindings[call.tool.ref.split("/")[1]].answer?.(call.request.arguments, call) ?? null;
    return value?.reply ?? { kind: "answered", response: { ok: true, value } };
  };

  start(inputs = {}, spec = {}) {
    this.records = new Map();
    this.spec = {
      run_id: "r",
      entry_ref: this.program.find("strategy:t/Main")?.ref ?? "skill:t/Main",
      inputs,
      has_provider: Boolean(this.provider),
      ...spec,
    };
    return this.resume();
  }

  async resume(attempt = {}) {
    const reserve = this.reserve ?? (() => ({ dispatch: this.dispatch, release() {} }));
    const handlers = { admit: () => [], reserve };
    const { program, secrets, provider, lock, time } = this;
    const host = {
      program,
      airDigest: "",
      bound: { manifest: await this.manifest(), handlers },
      secrets,
      provider,
      lock,
    };
    return await execute(host, this.spec, { journal: this.#journal(), time, ...attempt });
  }

  /** Approves all that a result waits for, and resumes. */
  approve({ pending_approvals }) {
    for (const { id } of pending_approvals) this.records.set(id, '{"decision":"approved"}');
    return this.resume();
  }

  #journal() {
    const { records } = this;
    const earlier = new Set(records.keys());
    const started = startedBranches(earlier);
    const journal = {
      earlierKeys: [...earlier],
      isRecorded: (key) => earlier.has(key),
      once: async (key, perform) => {
        if (!records.has(key)) {
          const value = JSON.stringify(await perform());
          await this.onRecord?.(key);
          records.set(key, value);
        }
        return JSON.parse(records.get(key));
      },
      answered: ({ id }) => Promise.resolve(records.has(id) ? JSON.parse(records.get(id)) : undefined),
      fanOut: (fan) => fanOutByKey(journal, fan, started.get(fan.key)),
      forget: (key) => records.delete(key),
    };
    return journal;
  }
}

export function fails(code = "Declined", message = "no", rest = {}) {
  return { reply: { kind: "answered", response: { ok: false, error: { code, message }, ...rest } } };
}
