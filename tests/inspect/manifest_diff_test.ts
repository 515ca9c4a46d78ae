// deno-lint-ignore-file no-explicit-any
import assert from "node:assert/strict";
import { parseManifest } from "../../src/core/authority/manifest/manifest.ts";
import { compareManifests } from "../../src/platform/project/compare_manifests.ts";
import { Folder } from "../support/touba.ts";
import { deno } from "./shop.ts";

const [A, M, AGENT, TRIGGER] = ["tool:t/A", "tool:t/M", "agent:t/G", "trigger:t/T"];

/** Sets every field that a manifest can have. The first test holds it to that. */
function full(): any {
  const rule = {
    non_empty: true,
    max_length: 5,
    min: 5,
    max: 5,
    allowed_values: ["a"],
    min_items: 5,
    max_items: 5,
    pattern: "a",
    hosts: ["*.a.example"],
    under: ["data"],
    optional: false,
  };
  const policy = { role: "r", exclude_signers: ["bot"], timeout_ms: 5, distinct_from: "initiator" };
  const binding = {
    handler: { ...deno("a"), cwd: "w", env: ["PROXY"], variables: { REGION: "eu" }, keep_alive: false },
    grants: ["network"],
    secrets: ["KEY"],
    memories: [{ ref: "memory:t/N", access: "read" }],
    timeout_ms: 5,
    max_payload_bytes: 5,
    payload_constraints: { input: { x: rule }, output: { x: rule } },
    effect_contract: { kind: "external_write", retry_mode: "reconcile" },
    sandbox: {
      required: true,
      network_hosts: ["a.example", "b.example:443"],
      read_paths: ["data/in"],
      write_paths: ["data/out"],
      code_paths: ["lib"],
      commands: ["git"],
      other_hosts: "refuse",
      git_writable: false,
      max_memory_mb: 100,
      max_processes: 10_000,
    },
    handler_package: { name: "p", version: "1", package_root: ".", files: ["f"], dependency_artifacts: ["l"] },
    approval_policy: { ...policy, unless: [{ x: rule }] },
    brokered_secrets: { KEY: { hosts: ["a.example"], header: "x-key", requests: ["GET /a"] } },
    logs: false,
    retry: { attempts: 2, delay_ms: 5, codes: ["Busy"] },
    rate_limit: { calls: 5, per: "1h", sum: { x: 5 } },
    trust: { result: "untrusted", targets: ["x"], allow: [{ x: rule }] },
  };
  const mcp = {
    ...{ kind: "mcp", command: "srv", args: ["x"], cwd: "w", env: ["PROXY"], variables: {}, tool: "m" },
    tool_digest: { kind: "sha256", value: "0".repeat(64) },
    wire: { "T.f": { name: "n", description: "d", none_is_null: true } },
  };
  const limits = ["run_ms", "steps", "tool_calls", "agent_invocations", "provider_calls", "tokens"];
  return JSON.parse(JSON.stringify({
    $schema: "s.json",
    manifest_version: "touba-manifest-v1",
    servers: {},
    clients: {},
    retention: { values: "30d", events: "400d" },
    untrusted_data: { action: "refuse", inputs: ["x"], approval_policy: policy },
    bindings: { [A]: binding, [M]: { ...binding, handler: mcp, effect_contract: { kind: "none" } } },
    agent_secret_scopes: { [AGENT]: ["KEY"] },
    provider_secrets: ["MODEL"],
    run_limits: Object.fromEntries(limits.map((limit) => [`max_${limit}`, 5])),
    triggers: {
      [TRIGGER]: {
        enabled: true,
        source: { kind: "webhook" },
        signature: { scheme: "github", secret: "HOOK" },
        limits: { max_runs_per_day: 5, timeout_ms: 5 },
        payload: { max_bytes: 5 },
      },
    },
  }));
}

const parse = (value: unknown, file = "/project/m.json") => parseManifest(JSON.stringify(value), file);
const diff = (before: unknown, after: unknown) => compareManifests(parse(before, "/elsewhere/old.json"), parse(after));

function edited(path: string[], value: unknown) {
  const manifest = full();
  path.slice(0, -1).reduce((part, key) => part[key], manifest)[path.at(-1)!] = value;
  return manifest;
}

function* walk(value: any, path: string[] = []): Generator<[string[], any]> {
  yield [path, value];
  if (typeof value !== "object") return;
  for (const [key, inner] of Object.entries(value)) yield* walk(inner, [...path, key]);
}

function verdict(before: unknown, after: unknown) {
  const directions = diff(before, after).map(({ direction }) => direction);
  return (["wider", "narrower", "neutral"] as const).find((each) => directions.includes(each)) ?? "same";
}

const inA = (path: string) => ["bindings", A, ...path.split(".")];
const inMcp = (...path: string[]) => ["bindings", M, "handler", ...path];
const inTrigger = (path: string) => ["triggers", TRIGGER, ...path.split(".")];

type Case = [path: string[], value: unknown, forwards: string, backwards: string];
const loosens = (path: string[], ...values: unknown[]) => values.map((v): Case => [path, v, "wider", "narrower"]);
const swaps = (path: string[], ...values: unknown[]) => values.map((v): Case => [path, v, "wider", "wider"]);
const keeps = (path: string[], value: unknown, as = "same"): Case[] => [[path, value, as, as]];

const CASES: Case[] = [
  loosens(inA("grants"), ["network", "process"]),
  loosens(inA("secrets"), ["KEY", "OTHER"]),
  swaps(inA("memories"), [{ ref: "memory:t/N", access: "write" }], [{ ref: "memory:t/O", access: "read" }]),
  loosens(inA("timeout_ms"), 6, undefined),
  loosens(inA("max_payload_bytes"), 6, undefined),
  swaps(inA("handler.command"), "node"),
  swaps(inA("handler.args"), ["handlers/b.ts"]),
  swaps(inA("handler.cwd"), "v", undefined),
  loosens(inA("handler.env"), ["PROXY", "HOME"]),
  loosens(inA("handler.keep_alive"), true),
  swaps(inMcp(), deno("m")),
  swaps(inMcp("tool"), "other"),
  swaps(inMcp("tool_digest", "value"), "1".repeat(64)),
  swaps(inMcp("wire", "T.f", "name"), "other"),
  swaps(inMcp("wire", "T.f", "description"), "other"),
  swaps(inMcp("wire", "T.f", "none_is_null"), false),
  swaps(inA("sandbox"), undefined),
  loosens(inA("sandbox.required"), false, undefined),
  loosens(inA("sandbox.network_hosts"), undefined, ["a.example", "b.example"]),
  swaps(inA("sandbox.network_hosts"), ["a.example", "b.example:80"], ["x.a.example", "b.example:443"]),
  keeps(inA("sandbox.network_hosts"), ["b.example:443", "A.example", "a.example:80"]),
  loosens(inA("sandbox.commands"), undefined, ["git", "sh"]),
  loosens(inA("sandbox.read_paths"), ["data"], ["data/in/.."], ["/"], [".."]),
  swaps(inA("sandbox.read_paths"), ["data/inbox"], ["/data/in"], ["data/in/../out"]),
  keeps(inA("sandbox.read_paths"), ["./data/in/", "data/in/deeper"]),
  loosens(inA("sandbox.write_paths"), ["data"]),
  loosens(inA("sandbox.code_paths"), ["lib", "vendor"]),
  loosens(inA("approval_policy"), { unless: [{}] }),
  // With no policy, a call past the rate limit is refused.
  swaps(inA("approval_policy"), undefined),
  loosens(inA("approval_policy.role"), undefined),
  swaps(inA("approval_policy.role"), "other"),
  loosens(inA("approval_policy.exclude_signers"), [], undefined),
  loosens(inA("approval_policy.timeout_ms"), 6, undefined),
  loosens(inA("approval_policy.distinct_from"), undefined),
  swaps(inA("approval_policy.distinct_from"), "previous"),
  [[inA("approval_policy.distinct_from"), "initiator_and_previous", "narrower", "wider"] as Case],
  loosens(inA("payload_constraints"), undefined),
  ...["payload_constraints.input", "payload_constraints.output", "approval_policy.unless.0", "trust.allow.0"]
    .map((condition) => inA(`${condition}.x`)).flatMap((rule) => [
      loosens(rule, undefined, {}),
      loosens([...rule, "non_empty"], false, undefined),
      loosens([...rule, "optional"], true),
      loosens([...rule, "allowed_values"], ["a", 1], undefined),
      loosens([...rule, "pattern"], undefined),
      swaps([...rule, "pattern"], "b"),
      loosens([...rule, "hosts"], ["*.example"], ["*.a.example", "a.example"], undefined),
      loosens([...rule, "under"], ["."], ["data", "/etc"], undefined),
      ...["max", "max_length", "max_items"].map((key) => loosens([...rule, key], 6, undefined)),
      ...["min", "min_items"].map((key) => loosens([...rule, key], 0, undefined)),
    ]),
  ...["approval_policy.unless", "trust.allow"].map((list) => loosens(inA(`${list}.1`), { y: { max: 1 } })),
  loosens(inA("trust.result"), "trusted"),
  loosens(inA("trust.targets"), []),
  swaps(inA("trust.targets"), ["y"], undefined),
  loosens(inA("rate_limit"), undefined),
  loosens(inA("rate_limit.calls"), 6, undefined),
  loosens(inA("rate_limit.per"), "59m"),
  keeps(inA("rate_limit.per"), "60m"),
  loosens(inA("rate_limit.sum.x"), 6, undefined),
  loosens(inA("retry.attempts"), 3),
  loosens(inA("retry.codes"), ["Busy", "Down"]),
  keeps(inA("retry.delay_ms"), 6, "neutral"),
  loosens(inA("logs"), true),
  loosens(inA("sandbox.git_writable"), true),
  loosens(inA("sandbox.max_memory_mb"), 101, undefined),
  loosens(inA("sandbox.max_processes"), 10_001),
  loosens(inA("sandbox.other_hosts"), "ask"),
  swaps(inA("handler.variables.REGION"), "us", undefined),
  loosens(inA("brokered_secrets.KEY"), undefined),
  loosens(inA("brokered_secrets.KEY.hosts"), ["a.example", "b.example"]),
  loosens(inA("brokered_secrets.KEY.requests"), ["GET /a", "PUT /a"], undefined),
  swaps(inA("brokered_secrets.KEY.header"), undefined),
  keeps(["$schema"], undefined),
  loosens(["servers", "s"], { handler: { kind: "mcp", command: "srv" }, tools: { "*": {} } }),
  loosens(["untrusted_data"], undefined),
  loosens(["untrusted_data", "action"], "ask"),
  loosens(["untrusted_data", "inputs"], []),
  ...["role", "exclude_signers", "timeout_ms", "distinct_from"].map((key) =>
    loosens(["untrusted_data", "approval_policy", key], undefined)
  ),
  swaps(inTrigger("signature.scheme"), "stripe"),
  swaps(inTrigger("signature.secret"), "OTHER"),
  loosens(inA("effect_contract"), undefined, { kind: "none" }),
  loosens(inA("effect_contract.retry_mode"), "idempotency_key"),
  keeps(inA("effect_contract.retry_mode"), "none", "neutral"),
  keeps(inA("handler_package.name"), "q", "neutral"),
  keeps(inA("handler_package.version"), "2", "neutral"),
  swaps(inA("handler_package.package_root"), "sub"),
  loosens(inA("handler_package.files"), [], undefined),
  loosens(inA("handler_package.dependency_artifacts"), []),
  swaps(inA("handler_package.dependency_artifacts"), undefined),
  loosens(["agent_secret_scopes", AGENT], ["KEY", "OTHER"]),
  loosens(["agent_secret_scopes", "agent:t/New"], ["KEY"]),
  keeps(["agent_secret_scopes", "agent:t/New"], []),
  ...["values", "events"].map((what): Case[] => [[["retention", what], "1d", "wider", "neutral"]]),
  loosens(["clients", "agent"], { command: "agent", grants: ["network"], sandbox: { network_hosts: ["a.example"] } }),
  loosens(["provider_secrets"], ["MODEL", "KEY"]),
  ...Object.keys(full().run_limits).map((limit) => loosens(["run_limits", limit], 6, undefined)),
  [[inTrigger("enabled"), false, "narrower", "wider"] as Case],
  loosens(["triggers", "trigger:t/New"], { enabled: true }),
  keeps(["triggers", "trigger:t/New"], { enabled: false, limits: { timeout_ms: 1 } }, "neutral"),
  swaps(inTrigger("source.kind"), "request"),
  loosens(inTrigger("limits.max_runs_per_day"), 6, undefined),
  loosens(inTrigger("limits.timeout_ms"), 6, undefined),
  loosens(inTrigger("payload.max_bytes"), 6, undefined),
  loosens(["bindings", "tool:t/New"], { handler: deno("n"), grants: ["network"] }),
  loosens(["bindings", "tool:t/New"], { handler: deno("n"), sandbox: { code_paths: ["/etc"] } }),
  loosens(["bindings", "tool:t/New"], { handler: { kind: "process", command: "node" } }),
  [[["bindings", "tool:t/New"], { handler: deno("n") }, "neutral", "narrower"] as Case],
].flat();

Deno.test("every field that the schema knows is in the fixture, and has a case", () => {
  let objects = 0;
  for (const [path, value] of walk(full())) {
    if (typeof value !== "object" || Array.isArray(value)) continue;
    let known: string | undefined;
    try {
      parse(edited([...path, "~".repeat(40)], 0));
    } catch (error: any) {
      known = /^the known keys are (.*)/.exec(error.help)?.[1];
    }
    // It takes a header or a query, and never both.
    if (!known || path.includes("brokered_secrets")) continue;
    objects++;
    assert.deepEqual(Object.keys(value).sort(), known.split(", ").sort(), path.join("."));
  }
  assert.ok(objects > 20, "the schema no longer lists its keys");

  const nameOf = (path: string[]) => path.join(".").replace(M, A);
  const varied = CASES.map(([path]) => nameOf(path));
  const fixed = /manifest_version$|\.kind$|\.\d+/;
  const unvaried = [...walk(full())].map(([path]) => nameOf(path))
    .filter((name) => !fixed.test(name) && !varied.some((each) => each.startsWith(name)));
  assert.deepEqual(unvaried, []);
});

Deno.test("each change is judged, forwards and backwards", () => {
  for (const [path, value, ...expected] of CASES) {
    const after = edited(path, value);
    const label = `${path.join(".")} = ${JSON.stringify(value)}`;
    assert.deepEqual([verdict(full(), after), verdict(after, full())], expected, label);
  }
});

Deno.test("a field with no rule widens when it changes", () => {
  const after = parse(full());
  Object.assign(after.value.bindings.get(A)!.sandbox, { devices: ["gpu"] });
  assert.deepEqual(compareManifests(parse(full()), after).map(({ direction }) => direction), ["wider"]);
});

Deno.test("an undeclared effect and a retried write do not compare", () => {
  const retried = edited(inA("effect_contract.retry_mode"), "idempotency_key");
  const undeclared = edited(inA("effect_contract"), undefined);
  assert.deepEqual([verdict(retried, undeclared), verdict(undeclared, retried)], ["wider", "wider"]);
});

Deno.test("confining a handler that had no sandbox narrows it, whatever paths it lists", () => {
  const bound = (sandbox: object) =>
    edited(["bindings", A], { handler: { kind: "process", command: "node" }, sandbox });
  assert.equal(verdict(bound({ required: false }), bound({ read_paths: ["data"] })), "narrower");
  assert.equal(verdict(bound({}), bound({ required: false })), "wider");
  assert.equal(verdict(bound({}), bound({ required: true })), verdict(bound({}), bound({})));
});

Deno.test("a subfolder that links out of the old scope widens it", () => {
  using folder = new Folder({ "data/in/a": "", "private/b": "" });
  Deno.symlinkSync(folder.path("private"), folder.path("data/in/link"));
  const after = parse(edited(inA("sandbox.read_paths"), ["data/in/link"]), folder.path("m.json"));
  assert.equal(compareManifests(parse(full()), after)[0]!.direction, "wider");
});

Deno.test("the command tells a widening, no widening and a failure apart", async () => {
  using folder = new Folder({
    "copy/old.json": `\ufeff// from main\r\n${JSON.stringify(full())}`,
    "same.json": full(),
    "wider.json": edited(inA("sandbox.commands"), ["sh\n\x1b[2JAuthority does not widen."]),
    "narrower.json": edited(inA("grants"), []),
    "empty.json": "",
  });
  const [same, wider, narrower, broken] = await Promise.all(
    ["same", "wider", "narrower", "empty"].map((name) =>
      folder.touba(["manifest", "diff", "copy/old.json", `${name}.json`])
    ),
  );
  assert.deepEqual([same!.code, same!.stdout], [0, "Authority does not change.\n"]);
  assert.deepEqual([narrower!.code, narrower!.stdout], [
    0,
    `${A}\n  - narrower  loses the grant network\n\nAuthority does not widen.\n`,
  ]);
  assert.deepEqual([wider!.code, wider!.stderr, ...wider!.stdout.split("\n")], [
    1,
    "",
    A,
    "  + wider     may run sh\\n\\u001b[2JAuthority does not widen.",
    "  - narrower  may no longer run git",
    "",
    "Authority widens: 1 change needs review.",
    "",
  ]);
  assert.deepEqual([broken!.code, broken!.stdout], [1, ""]);
  assert.match(broken!.stderr, /InvalidToolBindingManifest[^]*The manifests were not compared/);
});

Deno.test("the command lists a client's changes under that client", async () => {
  using folder = new Folder({
    "old.json": edited(["clients", "agent"], { command: "agent" }),
    "new.json": edited(["clients", "agent"], { command: "agent", env: ["HOME"] }),
  });
  const { stdout } = await folder.touba(["manifest", "diff", "old.json", "new.json"]);
  assert.deepEqual(stdout.split("\n").slice(0, 2), ["client agent", "  + wider     may read the variable HOME"]);
});
