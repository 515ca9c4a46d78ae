import assert from "node:assert/strict";
import { anyHolds, checkPayload } from "../../src/core/authority/rules/payload_constraints.ts";
import { isAtHost, isUnder } from "../../src/core/authority/rules/rule_words.ts";
import { Gated } from "./gated.ts";

const conditionOf = (rules) => new Map(Object.entries(rules));

Deno.test("hosts holds for one URL or one mail address, by its parsed host", () => {
  const hosts = ["acme.example", "*.cdn.example", "api.example:8443", "xn--bcher-kva.example"];
  const listed = [
    ...["ana@acme.example", "Ana.B+x@ACME.example", "o'neil@acme.example", "ana@bücher.example", "a@x.cdn.example"],
    ...["https://acme.example", "HTTP://Acme.Example.:80/a?b#c", "https://a.b.cdn.example/@scope/pkg@1.2.3"],
    ...["https://api.example:8443/", "https://me@acme.example/", "https://acme.example/?to=ana@acme.example"],
  ];
  const unlisted = [
    ...[
      "",
      "acme.example",
      "ana@evil.example",
      "ana@acme.example.evil.example",
      "ana@evilacme.example",
      "a@cdn.example",
    ],
    ...["ana@acme.example,x@evil.example", "x@evil.example@acme.example", "ana@acme.example\n", " ana@acme.example"],
    ...["x%evil.example@acme.example", "evil.example/@acme.example", "Ana <ana@acme.example>", "a@api.example"],
    ...["https://acme.example@evil.example", "https://evil.example/acme.example", "https://evil.example#@acme.example"],
    ...["https://acme.example\\@evil.example", "https://acme.exa\tmple", "https:acme.example", "https:///acme.example"],
    ...["https://acme.example/ https://evil.example", "https://acme.example/,x@evil.example", "https://api.example/"],
    ...["file://acme.example/etc/passwd", "mailto:ana@acme.example?bcc=x@evil.example", "https://acme.example:99999"],
  ];
  assert.deepEqual(listed.filter((text) => !isAtHost(hosts, text)), []);
  assert.deepEqual(unlisted.filter((text) => isAtHost(hosts, text)), []);
});

Deno.test("under holds for a path that lies in the folder once normalised", () => {
  const cases = {
    "/srv/data/": [["/srv/data", "/srv//data/./a/../b", "/../srv/data/a"], [
      "/srv/database",
      "/srv/data/..",
      "srv/data/a",
      "/srv/data/..\\x",
      "/srv/data/a\0",
    ]],
    "data": [["data/a", "./data", "x/../data/..b"], ["/data/a", "../data/a", "data/../../data/a", ""]],
    ".": [["a", "a/.."], ["..", "a/../../b", "/a", "~/a", "~root", "C:/a", "file:///a"]],
    "/": [["/a", "/.."], ["a"]],
  };
  for (const [folder, [inside, outside]] of Object.entries(cases)) {
    assert.deepEqual([...inside, ...outside].filter((path) => isUnder(folder, path)), inside, folder);
  }
});

Deno.test("a pattern matches the whole text without backtracking, and a bad one is refused with its place", async () => {
  const source =
    "tool Main2\n    takes id as Text\nskill Main\n    takes id as Text\n    uses Main2\n    do\n        Main2\n";
  const under = (pattern) => new Gated(source, { Main2: { payload_constraints: { input: { id: { pattern } } } } });
  const passes = async (pattern, id) => (await under(pattern).start({ id })).reason === "completed";
  assert.equal(await passes("A-\\d+|B", "A-12"), true);
  for (const id of ["xA-12", "A-12x", "A-12\n", "AB"]) assert.equal(await passes("A-\\d+|B", id), false, id);
  assert.equal(await passes("(a+)+b", "a".repeat(20_000)), false);
  for (const pattern of ["(a", "(?=a)", "(a)\\1"]) {
    await assert.rejects(
      under(pattern).manifest(),
      ({ code, place }) => code === "InvalidToolBindingManifest" && place.column > 99,
    );
  }
});

Deno.test("in a condition that lifts a check, what is absent or of another type does not hold", () => {
  const holds = (rules, args, isPlainJson) => anyHolds([conditionOf(rules)], args, { isPlainJson });
  const cap = { "a.n": { max: 5 } };
  assert.equal(holds(cap, { a: [{ n: 5 }, { n: { present: true, value: 1 } }] }), true);
  for (const a of [{ n: 6 }, { n: "1" }, { n: { present: false } }, {}, [], [{ n: 1 }, {}], 1]) {
    assert.equal(holds(cap, { a }), false, JSON.stringify(a));
  }
  for (const args of [{}, { a: null }, { a: { n: { present: true, value: 1 } } }, { a: { n: 1 }, "a.n": 6 }]) {
    assert.equal(holds(cap, args, true), false, JSON.stringify(args));
  }
  const copies = { "cc.*": { optional: true, hosts: ["acme.example"] } };
  for (const cc of [null, [], ["a@acme.example"]]) assert.equal(holds(copies, { cc }, true), true);
  for (const cc of ["a@evil.example", ["a@acme.example", "a@evil.example"], 1, { to: "a@evil.example" }]) {
    assert.equal(holds(copies, { cc }, true), false);
  }
});

Deno.test("a server's argument that is absent breaks no constraint, and one with a dot in its name is still checked", () => {
  const check = (args) => checkPayload(conditionOf({ "page.size": { max: 5 } }), args, { isPlainJson: true })?.path;
  assert.deepEqual([{}, { page: null }, { "page.size": 6 }, { page: "x" }].map(check), [
    undefined,
    undefined,
    "page.size",
    "page.size",
  ]);
});
