import assert from "node:assert/strict";
import { parseManifest } from "../../src/core/authority/manifest/manifest.ts";
import { dryRun } from "../../src/core/runtime/dry_run.ts";
import { programReport } from "../../src/tooling/inspect/authority/program_report.ts";
import { renderText } from "../../src/tooling/inspect/render_text.ts";
import { Gated } from "../authority/gated.ts";
import { BoundProgram, SECRET } from "../support/bound_program.ts";

const SAVE = "tool Save\n    requires filesystem_write, network, human_approval\n";
const GRANTS = { grants: ["filesystem_write", "network", "human_approval"] };

async function views(keys, start, source = SAVE, rest = {}) {
  const gated = new Gated(source, { Save: { ...GRANTS, ...keys } }, rest);
  const { program, secrets } = gated;
  const manifest = await gated.manifest();
  const host = { program, secrets, bound: { manifest, handlers: { admit: () => [] } } };
  const entry = program.find("skill:t/Main") ?? program.find("tool:t/Save");
  const { faults, warnings } = dryRun(host, entry, { hasInitiator: false, hasJournal: true, ...start });
  const codes = (diagnostics) => diagnostics.map(({ code }) => code);
  return { text: renderText(programReport(program, manifest)), faults: codes(faults), warnings: codes(warnings) };
}

Deno.test("inspect refuses what the sandbox would, and shows nothing as reached through it", async () => {
  const lists = [{ write_paths: ["~/out"] }, { write_paths: ["out/*"] }, { write_paths: ["."] }, {
    network_hosts: ["https://a.example"],
  }];
  for (const sandbox of lists) {
    const { text } = await views({ sandbox });
    assert.match(text, /Save +! refused .*HandlerSandboxScopeUnsupported/, JSON.stringify(sandbox));
    assert.doesNotMatch(text, /Who can reach what/);
  }
  assert.match((await views({ sandbox: { write_paths: ["out"] } })).text, /write out +Save/);
});

Deno.test("a tool that requires human_approval, and that nothing would ask about, is warned of", async () => {
  const bare = await views({});
  assert.deepEqual(bare.warnings, ["UnapprovedToolCall"]);
  assert.match(bare.text, /Save +! unapproved +Save requires human_approval, and as an entry/);
  const asked = await views({ approval_policy: {} });
  assert.deepEqual([asked.warnings, asked.text.includes("unapproved")], [[], false]);
});

Deno.test("a dry run says when nobody could sign, or nothing could count", async () => {
  const policy = { distinct_from: "initiator" };
  const conflict = ["HumanApprovalSignerConflict"];
  assert.deepEqual((await views({ approval_policy: policy })).faults, conflict);
  assert.deepEqual((await views({ approval_policy: policy }, { hasInitiator: true })).faults, []);
  const sometimes = await views({ approval_policy: { ...policy, unless: [{}] } });
  assert.deepEqual([sometimes.faults, sometimes.warnings], [[], conflict]);
  const inSource = `${SAVE}    human.approve\n        with distinct_from as "initiator"\n`;
  assert.deepEqual((await views({}, {}, inSource)).faults, conflict);
  assert.deepEqual((await views({ rate_limit: { calls: 1, per: "1d" } }, { hasJournal: false })).faults, [
    "RateLimitNeedsJournal",
  ]);
});

Deno.test("an untrusted input that only a callee takes is warned of", async () => {
  const source = "tool Save\n    takes ticket as Text\nskill Main\n    takes text as Text\n    uses Save\n    do\n" +
    "        Save\n            with ticket as text\n";
  const naming = (input) => views({}, {}, source, { untrusted_data: { inputs: [input] } });
  const [wrong, right] = [await naming("ticket"), await naming("text")];
  assert.deepEqual([wrong.warnings, right.warnings], [["InvalidToolBindingManifest"], []]);
  assert.deepEqual([wrong, right].map(({ text }) => text.includes("only what others call takes")), [true, false]);
});

Deno.test("inspect shows each rule of a binding", async () => {
  const source = "tool Save\n    takes cents as Int\n    requires network, secret_read\n    secrets KEY, PIN\n";
  const { text } = await views(
    {
      grants: ["network", "secret_read"],
      secrets: ["KEY", "PIN"],
      brokered_secrets: { KEY: { hosts: ["a.example"], requests: ["GET /a"] } },
      payload_constraints: { input: { cents: { min: 1 } } },
      approval_policy: { role: "finance", unless: [{ cents: { max: 5 } }] },
      rate_limit: { calls: 2, per: "1d", sum: { cents: 9 } },
      retry: { attempts: 3 },
    },
    {},
    source,
  );
  const lines = [
    "KEY is brokered to a.example, in the header authorization of GET /a",
    "PIN is injected",
    "constrains input cents min 1",
    "unless cents max 5",
    "rate limit: 2 calls and a sum of 9 in cents per 1d, then it asks",
    "up to 3 attempts",
  ];
  assert.deepEqual(lines.filter((line) => !text.includes(line)), []);
  assert.doesNotMatch(text, /on approval/);
});

Deno.test("every path of a manifest refuses a backslash with the cause, and other arguments keep theirs", () => {
  const parse = ({ handler, ...keys }) => {
    const binding = { handler: { kind: "process", command: "node", ...handler }, ...keys };
    return parseManifest(
      JSON.stringify({ manifest_version: "touba-manifest-v1", bindings: { "tool:t/A": binding } }),
      "m.json",
    );
  };
  const path = "handlers\\a.ts";
  const bindings = [
    ...[{ command: "bin\\node" }, { cwd: "a\\b" }, { args: [path] }, { args: ["C:\\my code\\a.py"] }, {
      args: [".\\a.mjs"],
    }].map((handler) => ({ handler })),
    ...["read_paths", "write_paths", "code_paths", "commands"].map((list) => ({ sandbox: { [list]: [path] } })),
    ...[{ package_root: "a\\b" }, { files: [path] }, { dependency_artifacts: [path] }].map((handler_package) => ({
      handler_package,
    })),
    { payload_constraints: { input: { x: { under: ["a\\b"] } } } },
  ];
  for (const binding of bindings) assert.throws(() => parse(binding), /it has a backslash/, JSON.stringify(binding));
  parse({ handler: { args: ["^a\\.js", "\\d+", "-e", 'console.log("\\n")'] } });
});

Deno.test("an unknown key of a manifest is named, unless it is a secret", async () => {
  using program = new BoundProgram(SAVE, { Save: { answer: "", ...GRANTS, allowed_hosts: [] } });
  assert.match((await program.run()).errors[0].message, /unknown key "allowed_hosts"/);
  for (const secret of [SECRET, "correct_horse_battery"]) {
    program.write("store.json", { store_version: "touba-secret-store-local-v1", secrets: { API_KEY: secret } });
    program.rebind("Save", { allowed_hosts: undefined, [SECRET]: undefined, [secret]: 1 });
    const { reason, errors } = await program.run();
    assert.deepEqual([reason, JSON.stringify(errors).includes(secret)], ["InvalidToolBindingManifest", false]);
  }
});
