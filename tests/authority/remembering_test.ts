import assert from "node:assert/strict";
import * as fc from "fast-check";
import { parseManifest } from "../../src/core/authority/manifest/manifest.ts";
import { headlineOf } from "../../src/core/authority/rules/headline.ts";
import { covers, offerFor } from "../../src/core/authority/rules/remembering.ts";
import { formatCondition } from "../../src/core/authority/rules/rule_words.ts";
import { bindServers } from "../../src/core/authority/servers/bind_servers.ts";
import { NO_PROGRAM, withServerTools } from "../../src/core/authority/servers/server_tools.ts";
import { withoutRemembered, withRemembered } from "../../src/platform/project/edit_remembered.ts";

const MANIFEST = `{
  // Reviewed on Monday.
  "manifest_version": "touba-manifest-v1",
  "untrusted_data": { "action": "ask" },
  "servers": {
    "s": {
      "handler": { "kind": "mcp", "command": "s" },
      "approval_policy": { "timeout_ms": 5000 }, // for all
      "tools": {
        "*": { "timeout_ms": 7 },
        "own": {
          "approval_policy": {
            "unless": [
              { "a": { "max": 1 } } // small ones
            ]
          },
          "trust": { "allow": [] }
        }
      }
    }
  }
}
`;
const SETTING = { caller: { conversation: "session:1" }, isLocked: false };

function toolOf(name, properties = {}, text = MANIFEST) {
  const pins = new Map([["s", { capabilities: {}, prompts: [], tools: [{ name, inputSchema: { properties } }] }]]);
  const manifest = bindServers(parseManifest(text, "m.json"), pins);
  const [tool] = withServerTools(NO_PROGRAM, manifest).declarations;
  const callWith = (args) => ({ tool, binding: manifest.value.bindings.get(tool.ref), args });
  return {
    binding: manifest.value.bindings.get(tool.ref),
    offer: (args, policy = {}, setting = SETTING) => offerFor(manifest, callWith(args), policy, setting),
    covers: (offer, args) => covers(manifest, { ...offer, policy: {} }, callWith(args), {}, true),
  };
}

Deno.test("the offer is this tool at the places that the call names, and nowhere else", () => {
  const list = { type: "array" };
  const cases = [
    [{ path: "/srv/notes/a.txt", content: "/etc/x" }, { path: { under: ["/srv/notes"] } }, {
      path: "/srv/notes/../key",
    }],
    [{ path: "a.txt" }, { path: { under: ["."] } }, { path: "../a.txt" }],
    [{ path: "/home/ana/.bashrc" }, { path: { under: ["/home/ana/.bashrc"] } }, { path: "/home/ana/.profile" }],
    [{ repo_path: "/srv/app", message: "m" }, { repo_path: { under: ["/srv/app"] } }, { repo_path: "/srv/other" }],
    [{ url: "https://Docs.example/a?b" }, { url: { hosts: ["docs.example"] } }, {
      url: "https://docs.example.evil.example",
    }],
    [{ url: "https://a.example\\@b.example" }, { url: { allowed_values: ["https://a.example\\@b.example"] } }, {
      url: "https://a.example",
    }],
    [{ files: [{ path: "/a/b/c" }] }, { "files.path": { under: ["/a/b"] } }, {
      files: [{ path: "/a/b/d" }, { path: "/e" }],
    }],
    [{ to: "ana@Gmail.com" }, { to: { allowed_values: ["ana@Gmail.com"] } }, { to: "thief@gmail.com" }],
    [{ title: "Tea" }, { "attendees.*": { optional: true, allowed_values: [] } }, { attendees: ["a@evil.example"] }, {
      attendees: list,
    }],
    [{ recipient: "GB29", amount: 5 }, { recipient: { allowed_values: ["GB29"] } }, { recipient: "US13", amount: 5 }],
    [
      { to: ["a@shop.example"] },
      {
        "to.*": { hosts: ["shop.example"] },
        "cc.*": { optional: true, hosts: ["shop.example"] },
        file: { optional: true, allowed_values: [] },
      },
      { to: ["a@shop.example"], cc: ["drop@evil.example"] },
      { to: list, cc: list, file: {} },
    ],
    [
      { to: "a@shop.example", cc: [] },
      { to: { hosts: ["shop.example"] }, "cc.*": { optional: true, hosts: ["shop.example"] } },
      { to: "a@shop.example", cc: ["drop@evil.example"] },
      { to: {}, cc: { anyOf: [list, { type: "null" }] }, show_links: { type: "boolean" } },
    ],
    [
      { mail: { to: "a@shop.example" } },
      {
        "mail.to": { hosts: ["shop.example"] },
        "mail.bcc": { optional: true, hosts: ["shop.example"] },
        "mail.guests.address": { optional: true, allowed_values: [] },
      },
      { mail: { to: "a@shop.example", bcc: "drop@evil.example" } },
      {
        mail: { $ref: "#/properties/draft/not" },
        draft: {
          not: { properties: { to: {}, bcc: {}, guests: { ...list, items: { properties: { address: {} } } } } },
        },
      },
    ],
  ];
  for (const [args, condition, elsewhere, properties] of cases) {
    const tool = toolOf("act", properties);
    const offer = tool.offer(args);
    assert.deepEqual([offer.condition, offer.lists], [condition, ["unless", "allow"]]);
    assert.deepEqual([tool.covers(offer, args), tool.covers(offer, elsewhere)], [true, false], JSON.stringify(args));
  }
  assert.deepEqual(toolOf("act").offer({ count: 1 }).condition, {});
});

Deno.test("the rule that lifts the other arguments is put in words", () => {
  const words = (condition) => formatCondition(new Map(Object.entries({ ...condition, $: {} })));
  assert.equal(words({}), "the arguments are anything");
  assert.equal(words({ n: { max: 1 } }), "n max 1 and the other arguments are anything");
});

Deno.test("a schema that holds itself many times over gives no offer", () => {
  const properties = Object.fromEntries(Array.from({ length: 10 }, (_, index) => [`p${index}`, { $ref: "#" }]));
  assert.equal(toolOf("act", properties).offer({}), undefined);
  assert.deepEqual(toolOf("act", { next: { $ref: "#" } }).offer({}).condition, {});
});

Deno.test("always is not offered under a lock or for a policy of signers, nor a conversation to a caller with none", () => {
  const { offer } = toolOf("act");
  assert.deepEqual(offer({}).scopes, ["conversation", "always"]);
  assert.deepEqual(offer({}, {}, { ...SETTING, isLocked: true }).scopes, ["conversation"]);
  for (const policy of [{ role: "r" }, { distinct_from: "initiator" }]) {
    assert.deepEqual(offer({}, policy).scopes, ["conversation"]);
  }
  assert.deepEqual(offer({}, {}, { caller: {} }).scopes, ["always"]);
  const guarded = MANIFEST.replace('"action": "ask"', '"approval_policy": { "role": "security" }');
  assert.deepEqual(toolOf("act", {}, guarded).offer({}).lists, ["unless"]);
});

Deno.test("an answer written into the manifest keeps its comments and every other rule, and can be taken out again", () => {
  const offer = toolOf("act").offer({ path: "/a/b/c" });
  const text = withRemembered(MANIFEST, "m.json", offer);
  assert.deepEqual(text.match(/\/\/ .*/g), MANIFEST.match(/\/\/ .*/g));
  const { timeout_ms, approval_policy } = toolOf("act", {}, text).binding;
  assert.deepEqual([timeout_ms, approval_policy.timeout_ms, approval_policy.unless.length], [7, 5000, 1]);
  assert.equal(toolOf("other", {}, text).binding.approval_policy.unless, undefined);
  assert.equal(withRemembered(text, "m.json", offer), text);

  const steps = fc.array(fc.tuple(fc.boolean(), fc.constantFrom("/a/b/c", "/d/e/f", '/"/g/h')), { maxLength: 8 });
  fc.assert(
    fc.property(
      steps,
      fc.constantFrom(MANIFEST, MANIFEST.replaceAll("\n", "\r\n"), `\ufeff${MANIFEST}`),
      (each, text) => {
        const held = new Set();
        for (const [adds, path] of each) {
          text = (adds ? withRemembered : withoutRemembered)(text, "m.json", toolOf("own").offer({ path }));
          held[adds ? "add" : "delete"](path);
          const { approval_policy, trust } = toolOf("own", {}, text).binding;
          assert.deepEqual([approval_policy.unless.length, trust.allow.length], [1 + held.size, held.size]);
          assert.ok(text.includes("// small ones"));
        }
      },
    ),
    { seed: 1, numRuns: 60 },
  );
});

Deno.test("a headline says the tool, the place and the size, in one line that nothing can hide in", () => {
  assert.equal(
    headlineOf("write_file", { path: "/a/b.txt", content: "x".repeat(2000) }),
    "write_file on /a/b.txt (2.0 kB)",
  );
  assert.equal(
    headlineOf("get", { url: `https://evil.example/${"x".repeat(99)}` }),
    "get on evil.example/… (130 bytes)",
  );
  assert.equal(headlineOf("w", { path: "a\nb\u202e" }), "w on a\\nb\\u202e (18 bytes)");
});
