import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { LeakGuard } from "../../src/core/authority/leaks/leak_guard.ts";

const S = "tb_test_7Qx9Lm2Vw4";
const AWKWARD = 'p@ss w/rd+"é"\\%41?>>~ 😀';
const guard = new LeakGuard([["API_KEY", S], ["PASSWORD", AWKWARD], ["PIN", "48213"], ["ACCOUNT", "8812034471"]]);

const base64 = (text) => Buffer.from(text).toString("base64");
const hex = (text) => Buffer.from(text).toString("hex");
const percent = (text) => hex(text).replace(/../g, "%$&");
const unicode = (text) => text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
const wrap = (text, width, lineBreak) => text.match(new RegExp(`.{1,${width}}`, "g")).join(lineBreak);
const every = (nth, encode) => (text) =>
  [...text].map((character, index) => index % nth === nth - 1 ? encode(character) : character).join("");

/** Each takes the secret with what surrounds it, and a number that varies the details. */
const ENCODINGS = {
  "plain": (text) => text,
  "base64": base64,
  "base64url": (text) => Buffer.from(text).toString("base64url"),
  "base64 in lines": (text, n) => wrap(base64(text), n, "\n"),
  "base64 in indented CRLF lines": (text, n) => wrap(base64(text), n, "\r\n    "),
  "base64 in lines, in JSON": (text, n) => JSON.stringify(wrap(base64(text), n, "\r\n")).replaceAll("/", "\\/"),
  "base64 in a URL": (text, n) => encodeURIComponent(wrap(base64(text), n, "\n")),
  "hex": hex,
  "hex in capitals": (text) => hex(text).toUpperCase(),
  "hex in mixed case": (text, n) => every(n % 3 + 2, (digit) => digit.toUpperCase())(hex(text)),
  "hex in lines": (text, n) => wrap(hex(text), n, "\n"),
  "encodeURIComponent": (text) => encodeURIComponent(text),
  "encodeURI": (text) => encodeURI(text),
  "a form, with + for space": (text) => new URLSearchParams({ text }).toString(),
  "every byte percent-encoded, in mixed case": (text) => every(2, (digit) => digit.toUpperCase())(percent(text)),
  "some characters percent-encoded": (text, n) => every(n % 9 + 1, percent)(text),
  "JSON": (text) => JSON.stringify(text),
  "JSON with \\/": (text) => JSON.stringify(text).replaceAll("/", "\\/"),
  "JSON in ASCII": (text) => JSON.stringify(text).replace(/[^ -~]/g, unicode),
  "every character as \\u": unicode,
  "some characters as \\u": (text, n) => every(n % 9 + 1, unicode)(text),
};

for (const [name, encode] of Object.entries(ENCODINGS)) {
  Deno.test(`a secret is found and masked: ${name}`, () => {
    for (const [handle, secret] of [["API_KEY", S], ["PASSWORD", AWKWARD]]) {
      for (const before of ["", "u", "u:", "100%", "c:\\"]) {
        const text = encode(`${before}${secret}!`, 7);
        assert.equal(guard.find(text), handle, text);
        const masked = guard.redact(text);
        assert.match(masked, /\[redacted-secret\]/);
        assert.equal(guard.find(masked), undefined);
      }
    }
  });
}

Deno.test("a secret is found and masked under any two encodings", () => {
  const layers = Object.entries(ENCODINGS).filter(([name]) => !/in JSON|in a URL/.test(name));
  for (const [handle, secret] of [["API_KEY", S], ["PASSWORD", AWKWARD]]) {
    for (const [outerName, outer] of layers) {
      for (const [innerName, inner] of layers) {
        // An encoder that left its own escape character alone would write what no decoder can read.
        if (outerName.startsWith("some") && /[%\\]/.test(inner(secret, 7))) continue;
        const text = `before ${outer(`u=${inner(`k:${secret}!`, 7)}&`, 11)} after`;
        assert.equal(guard.find({ text }), handle, `${outerName} of ${innerName}`);
        assert.match(guard.redact(text), /^before [^]*\[redacted-secret\][^]* after$/);
        assert.equal(guard.find(guard.redact(text)), undefined, `${outerName} of ${innerName}, masked`);
      }
    }
  }
});

Deno.test("an escaped capital in hex is found, though no spelling of the secret has that letter", () => {
  assert.equal(new LeakGuard([["KEY", "z".repeat(12)]]).find("7%41".repeat(12)), "KEY");
});

Deno.test("keys, numbers and short values are watched", () => {
  assert.equal(guard.find({ a: [{ [S]: 1 }] }), "API_KEY");
  assert.equal(guard.find(JSON.parse(`{"__proto__":"${S}"}`)), "API_KEY");
  assert.equal(guard.find([1, 88120344.71, 8812034471]), "ACCOUNT");
  assert.equal(guard.find({ code: 148213 }), "PIN");
  assert.equal(guard.find("pin=48213;"), "PIN");
});

Deno.test("a short value is not looked for in its encodings", () => {
  assert.equal(guard.find([base64("48213"), hex("48213"), percent("48213")]), undefined);
});

Deno.test("a secret is found without the white space round it", () => {
  assert.equal(new LeakGuard([["API_KEY", ` ${S}\n`]]).find(`Bearer:${S}`), "API_KEY");
});

Deno.test("neighbouring strings, near misses and empty values raise nothing", () => {
  assert.equal(guard.find([`${"x".repeat(20)}${S.slice(0, 9)}`, `${S.slice(9)}${"x".repeat(20)}`]), undefined);
  assert.equal(guard.find([S.slice(1), S.slice(0, -1), S.toUpperCase(), base64(S.replace("7", "8"))]), undefined);
  assert.equal(new LeakGuard([["EMPTY", ""]]).find("anything"), undefined);
  assert.equal(new LeakGuard([]).redact(S), S);
});

Deno.test("depth, size, cycles and runs of escapes do not stop the scan", () => {
  let deep = [S];
  for (let level = 0; level < 100_000; level++) deep = [deep];
  assert.equal(guard.find(deep), "API_KEY");

  const filler = Array.from({ length: 5000 }, (_, index) => `record number ${index}`);
  for (const at of [0, 2500, 5000]) assert.equal(guard.find(filler.toSpliced(at, 0, S)), "API_KEY");

  const cycle = { text: "nothing to see in here" };
  cycle.self = cycle;
  assert.equal(guard.find(cycle), undefined);

  assert.equal(new LeakGuard([["SLASHES", `${"\\".repeat(60)}x`]]).find("\\".repeat(150)), undefined);
});

Deno.test("masking keeps the rest of the text, and merges secrets that overlap", () => {
  assert.equal(
    guard.redact(`clé ${S} refusée, ${percent(S)} aussi (48213)`),
    "clé [redacted-secret] refusée, [redacted-secret] aussi ([redacted-secret])",
  );
  const overlapping = new LeakGuard([["A", "abcdefghij"], ["B", "fghijklmno"], ["C", "secret"]]);
  assert.equal(overlapping.redact("<abcdefghijklmno> secret"), "<[redacted-secret]> [redacted-secret]");
});

const PROPERTY = { seed: 20261225, numRuns: 3000 };
const characters = fc.oneof(fc.constantFrom(...'%\\+/ "\n25unAa0'), fc.string({ minLength: 1, maxLength: 1 }));
const text = (minLength, maxLength) =>
  fc.oneof(...[characters, "grapheme-ascii", "binary"].map((unit) => fc.string({ unit, minLength, maxLength })));
const secrets = text(2, 48).filter((value) => Buffer.byteLength(value.trim()) >= 8 && !value.includes("\0"));
const encodings = fc.constantFrom(...Object.keys(ENCODINGS));
const widths = fc.integer({ min: 1, max: 76 });

function bury(leaf, layers) {
  return layers.reduce((inner, [isList, other]) => isList ? [other, inner] : { other, inner }, leaf);
}

Deno.test("property: a secret is caught at any depth, offset and encoding", async () => {
  const layers = fc.array(fc.tuple(fc.boolean(), fc.jsonValue({ maxDepth: 1 })), { maxLength: 8 });
  await fc.assert(
    fc.property(
      fc.tuple(text(0, 40), secrets, text(0, 40)),
      encodings,
      widths,
      fc.boolean(),
      layers,
      (parts, encoding, n, asKey, around) => {
        const hidden = ENCODINGS[encoding](parts.join(""), n);
        const watching = new LeakGuard([["OTHER", S], ["HIDDEN", parts[1]]]);
        assert.equal(watching.find(bury(asKey ? { [hidden]: null } : hidden, around)), "HIDDEN");
      },
    ),
    PROPERTY,
  );
});

Deno.test("property: innocent data is never caught, even one character away from a secret", async () => {
  const key = fc.uint8Array({ minLength: 8, maxLength: 32 }).map((bytes) => `k-${bytes.toHex()}`);
  await fc.assert(
    fc.property(key, fc.jsonValue(), text(0, 80), encodings, widths, fc.nat(), (secret, data, other, name, n, at) => {
      const nearMiss = [...secret].with(1 + at % (secret.length - 2), "Z").join("");
      const innocent = ENCODINGS[name](other + nearMiss + other, n);
      const watching = new LeakGuard([["KEY", secret]]);
      assert.equal(watching.find([data, innocent]), undefined);
      assert.equal(watching.redact(innocent), innocent);
    }),
    PROPERTY,
  );
});
