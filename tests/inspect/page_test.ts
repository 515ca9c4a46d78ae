import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { shop, shopManifest } from "./shop.ts";

const HOSTILE =
  `"'></title></style></svg><script>alert(1)</script><img src=x onerror=alert(1)>&lt;\x1b[2J\n\u202e\ud800`;

function hostileTrace() {
  const kinds = [
    "run_started",
    "call_started",
    "tool_binding_authorized",
    "human_approval_decided",
    "failure_detected",
  ];
  const names = [
    "target_ref",
    "grants",
    "fences",
    "decision",
    "subject_ref",
    "runtime_error_code",
    "duration_ms",
    HOSTILE,
  ];
  const text = HOSTILE.replaceAll("/", "");
  return {
    trace_protocol_version: "touba-trace-v1",
    run: { run_id: HOSTILE, air_digest: HOSTILE, module_ref: HOSTILE, entry_ref: text },
    events: kinds.map((kind, index) => ({
      event_id: `${Math.min(index, 1)}:${HOSTILE}`,
      sequence_index: index,
      observed_at: "2026-01-31T12:00:00.000Z",
      kind,
      air_ref: { ref: HOSTILE, file: HOSTILE, line: 1, column: 1 },
      payload: Object.fromEntries(names.map((name) => [name, text])),
    })),
  };
}

Deno.test("text from a manifest or a trace stays text, in the page and in the terminal", async () => {
  const manifest = shopManifest();
  Object.assign(manifest.bindings["tool:shop/Restart"], {
    handler: { kind: "process", command: "deno", args: [HOSTILE], cwd: HOSTILE },
    sandbox: { commands: [HOSTILE, `"><script>`], code_paths: [HOSTILE] },
    approval_policy: { role: HOSTILE },
  });
  using folder = shop(manifest);
  folder.write("trace.json", hostileTrace());

  for (const args of [["shop.tb", "--manifest", "m.json"], ["m.json"], ["trace.json", "--otel-out", "o.json"]]) {
    const { code, stdout, stderr } = await folder.touba(["inspect", ...args, "--html", "page.html"]);
    assert.equal(code, 0, stderr);
    const page = folder.read("page.html");
    for (const output of [stdout, page]) {
      assert.ok(output.includes("\\u001b[2J\\n\\u202e"));
      assert.doesNotMatch(output, /(?!\n)[\p{Cc}\u202e]/u);
    }
    assert.ok(page.includes("&#60;script&#62;alert(1)") && page.includes("&#38;lt;"));
    assert.doesNotMatch(page, /<(script|img|link|a|iframe)\b|<[^>]*\s(on\w+|src|href|style)=|url\(|@import|NaN/);

    const [style, ...others] = [...page.matchAll(/<style>([^]*?)<\/style>/g)].map((match) => match[1]!);
    const hash = createHash("sha256").update(style!).digest("base64");
    assert.deepEqual(others, []);
    assert.ok(page.includes(`content="default-src 'none'; style-src 'sha256-${hash}';`));
  }
  assert.doesNotMatch(folder.read("o.json"), /\\ud800/);
});
