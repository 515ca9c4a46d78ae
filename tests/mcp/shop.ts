import { Folder } from "../support/touba.ts";
import { serve } from "./support.ts";

const PROGRAM = `module shop

type Filter
    word is Text
    limit is Optional of Int min 1

tool Pid
    description "Says which process answers"
    gives Int

tool Hang
    gives Int

tool Fetch
    gives Int
    requires network

tool Pay
    takes payee as Text, cents as Int
    gives Int
    human.approve

tool Wire
    takes payee as Text, cents as Int
    gives Int
    human.approve
        with role as "finance"

skill Colours
    gives List of Text
    do
        show
            with message as "mixing"
        give ["red", "blue"]

skill Same
    takes filter as Filter, tag as Optional of Text
    gives Filter
    do
        give filter

skill Maybe
    takes items as List of Optional of Int, tag as Optional of Text
    gives Optional of Text
    do
        give tag

skill Brief
    gives Text
    do
        human.approve
            with context as "now or never"
            with timeout_ms as 1
            into decision
        give "in time"

skill PayWhom
    gives Int
    uses Pay
    do
        ask
            with prompt as "Whom?"
            into payee
        Pay
            with payee as payee
            with cents as 5
            into paid
        give paid
`;

const HANDLER = `import { appendFileSync } from "node:fs";
let input = "";
for await (const chunk of process.stdin) input += chunk;
const { tool_ref, arguments: { payee, cents = 0 } } = JSON.parse(input);
if (payee) appendFileSync("ledger", payee + "\\n");
if (tool_ref.endsWith("Hang")) {
  appendFileSync("pid", String(process.pid));
  setInterval(() => {}, 1000);
} else console.log(JSON.stringify({ ok: true, value: cents }));
`;

const WARM_HANDLER = `import { defineTool } from "@touba/sdk";
await defineTool({
  toolRef: "tool:shop/Pid",
  inputSignature: [],
  outputType: "builtin:Int",
  run: () => Deno.pid,
});
`;

const plain = {
  handler: { kind: "process", command: "node", args: ["handler.mjs"] },
  sandbox: { required: false },
  timeout_ms: 60_000,
};
const write = { ...plain, effect_contract: { kind: "external_write", retry_mode: "idempotency_key" } };

/** A program with one of everything that a server has to offer. */
export function shop() {
  const folder = new Folder({
    "shop.tb": PROGRAM,
    "handler.mjs": HANDLER,
    "handlers/pid.ts": WARM_HANDLER,
    "manifest.json": {
      manifest_version: "touba-manifest-v1",
      bindings: {
        "tool:shop/Pid": {
          handler: { kind: "process", command: "deno", args: ["handlers/pid.ts"], keep_alive: true },
          effect_contract: { kind: "none" },
        },
        "tool:shop/Hang": plain,
        "tool:shop/Fetch": plain,
        "tool:shop/Pay": write,
        "tool:shop/Wire": write,
      },
    },
  });
  return Object.assign(folder, {
    serve: (options, offer = ["--expose-module", "shop"]) =>
      serve(folder, [
        "shop.tb",
        "--manifest",
        "manifest.json",
        ...offer,
        "--approval-wait-ms",
        String(options?.waitMs ?? 0),
      ], options),
    ledger: () => folder.exists("ledger") ? folder.read("ledger").trim().split("\n") : [],
  });
}
