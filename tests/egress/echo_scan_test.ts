import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { EchoScan, EchoWatch } from "../../src/platform/egress/echo_scan.ts";

const SEEDED = { seed: 33, numRuns: 400 };
const noise = fc.uint8Array({ maxLength: 300, size: "max" }).map((bytes) => Buffer.from(bytes));
const secrets = fc.constantFrom(
  "sk-made-up-0123456789",
  "clé secrète n°12345",
  "秘密の鍵-0123456789",
  " padded-key-0123\n",
);

const base64 = (text) => Buffer.from(text).toString("base64");
const FORMS = [
  (secret) => Buffer.from(secret),
  (secret) => Buffer.from(encodeURIComponent(secret)),
  (secret) => Buffer.from(Buffer.from(secret).toString("hex").toUpperCase()),
  (secret) => Buffer.from(base64(secret).replace(/.{8}/g, "$&\r\n\t")),
  (secret) => Buffer.from(base64(base64(secret))),
  (secret) => Buffer.from([...Buffer.from(secret)].every((byte) => byte < 128) ? [...secret].join("\0") : secret),
];

function scan(secret, body, size) {
  const scan = new EchoScan(new EchoWatch([secret]));
  const released = [];
  for (let at = 0; at < body.length; at += size) released.push(scan.push(body.subarray(at, at + size), false));
  return Buffer.concat([...released, scan.finish()]);
}

Deno.test("a secret in any form is found among bytes that are not text, wherever the chunks end", () => {
  fc.assert(
    fc.property(secrets, fc.constantFrom(...FORMS), noise, noise, fc.integer({ min: 1, max: 200 }), (...given) => {
      const [secret, form, before, after, size] = given;
      const body = Buffer.concat([before, form(secret), after]);
      assert.throws(() => scan(secret, body, size), ({ refusal }) => refusal.reason === "secret_in_response");
      assert.deepEqual(scan(secret, Buffer.concat([before, after]), size), Buffer.concat([before, after]));
    }),
    SEEDED,
  );
});
