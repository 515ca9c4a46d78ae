import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { DatabaseSync } from "node:sqlite";
import { Folder, until } from "../support/touba.ts";
import { type Ask, RunningServer } from "./running_server.ts";

export const ACCOUNTS = "tb_awa_token_3Kd7Wp";
export const TREASURY = "tb_moussa_token_9Fj2Xc";
export const HOOK_KEY = "tb_hook_key_6Bn4Ty";
export const API_KEY = "tb_test_7Qx9Lm2Vw4";
export const ENV = { HOOK_KEY, NO_COLOR: "1" };

export const PROGRAM = `module shop

tool Work
    takes label as Text
    gives Text
    requires filesystem_read, filesystem_write

tool Unbound
    gives Text

function Double
    description "Twice a number"
    takes n as Int
    gives Int
    do
        give n * 2

function Hidden
    gives Text
    do
        give "hidden"

skill Broken
    gives Text
    uses Unbound
    do
        Unbound

strategy Once
    takes label as Text
    gives Text
    uses Work
    do
        Work

strategy Twice
    takes first as Text, second as Text
    gives Text
    uses Work
    do
        Work
            with label as first
        Work
            with label as second

strategy Pay
    takes label as Text
    gives Text
    uses Work
    do
        show
            with message as "checking"
        human.approve
            with context as label
            with role as "finance"
            with distinct_from as "initiator"
            into approval
        Work

strategy Hurry
    gives Text
    do
        human.approve
            with context as "soon"
            with timeout_ms as 1500
            into approval
            on expired
                give "too late"
        give "in time"

skill Check
    takes label as Text
    gives Text
    do
        human.approve
            with context as label
            into approval
        give label

strategy CheckAll
    takes labels as List of Text
    gives List of Text
    uses Check
    do
        parallel Check
            each label in labels
            with label as label
            max_concurrency 5
            max_items 5
            into checked
        give checked

strategy Greet
    gives Text
    do
        ask
            with prompt as "First name?"
            into first
        ask
            with prompt as "Last name?"
            into last
        give first ++ " " ++ last

strategy Count
    takes n as Int, unit as Text
    gives Text
    do
        give f"{text(n)} {unit}"

trigger Ordered
    on request POST "/hooks/order"
    runs strategy Once
    with label as payload.order.label
    limits
        max_runs_per_day as 100
        timeout_ms as 60000

trigger Counted
    on request GET "/hooks/count"
    runs strategy Count
    with n as payload.n
    with unit as payload.unit
    limits
        max_runs_per_day as 100
        timeout_ms as 60000

trigger Tick
    on schedule "every 1s"
    runs strategy Count
    with n as 1
    with unit as "tick"
    limits
        max_runs_per_day as 2
        timeout_ms as 60000
`;

/** Notes its label, then acts as the label says. One that starts with `hold` waits for a file of that name. */
const HANDLER = `import { defineTool, ToubaHandlerError } from "@touba/sdk";
await defineTool({
  toolRef: "tool:shop/Work",
  inputSignature: [{ name: "label", type_ref: "builtin:Text" }],
  outputType: "builtin:Text",
  async run({ request: label }) {
    Deno.writeTextFileSync("data/effects.log", label + "\\n", { append: true });
    while (label.startsWith("hold") && !await Deno.stat("data/" + label).catch(() => false)) {
      await new Promise((wake) => setTimeout(wake, 20));
    }
    if (label === "refuse") throw new ToubaHandlerError("OutOfStock", "none left");
    if (label === "throw") {
      console.error("private stderr");
      throw new RangeError("private exception");
    }
    if (label === "tell") return Deno.readTextFileSync("data/found");
    if (label === "complain") throw new ToubaHandlerError("Odd", Deno.readTextFileSync("data/found"));
    return label;
  },
});`;

const EXPOSED = ["Double", "Broken", "Once", "Twice", "Pay", "Hurry", "CheckAll", "Greet"];
export const FILES = ["shop.tb", "--manifest", "manifest.json", "--secrets", "secrets.json"];
export const FLAGS = [...FILES, "--identities", "identities.json", "--webhook-secret-env", "HOOK_KEY"];

export function shop(triggers: Record<string, object> = {}) {
  const fromDotenv = (name: string) => [name, { source: "dotenv", path: "keys.env", name }];
  return new Folder({
    "shop.tb": PROGRAM,
    "handlers/work.ts": HANDLER,
    "data/effects.log": "",
    "keys.env": `FINANCE_TOKEN=${ACCOUNTS}\nTREASURY_TOKEN=${TREASURY}\nAPI_KEY=${API_KEY}\n`,
    "secrets.json": {
      secrets_version: "touba-secrets-v1",
      secrets: Object.fromEntries(["FINANCE_TOKEN", "TREASURY_TOKEN", "API_KEY"].map(fromDotenv)),
    },
    "identities.json": {
      identities_version: "touba-identities-v1",
      identities: {
        FINANCE_TOKEN: {
          name: "accounts",
          roles: ["finance"],
          may: ["start", "read_all", "read_values", "decide", "operate"],
        },
        TREASURY_TOKEN: {
          name: "treasury",
          roles: ["finance"],
          may: ["start", "read_all", "read_values", "decide", "operate"],
        },
      },
    },
    "manifest.json": {
      manifest_version: "touba-manifest-v1",
      bindings: {
        "tool:shop/Work": {
          handler: { kind: "process", command: "deno", args: ["handlers/work.ts"], keep_alive: true },
          grants: ["filesystem_read", "filesystem_write"],
          sandbox: { read_paths: ["data"], write_paths: ["data"] },
          timeout_ms: 120_000,
        },
      },
      triggers: Object.fromEntries(
        Object.entries(triggers).map(([name, rest]) => [`trigger:shop/${name}`, { enabled: true, ...rest }]),
      ),
    },
  });
}

export function serveShop(folder: Folder, ...flags: string[]) {
  return RunningServer.start(folder, [...FLAGS, "--expose", ...EXPOSED, ...flags], { env: ENV });
}

export function effects(folder: Folder) {
  return folder.read("data/effects.log").split("\n").filter(Boolean);
}

export function inJournal(folder: Folder, sql: string) {
  using journal = new DatabaseSync(folder.path(".touba/state/runs.sqlite"));
  return journal.prepare(sql).all().map((row) => ({ ...row }));
}

export function dispatched(folder: Folder, label: string) {
  return until(() => effects(folder).includes(label), `${label} is dispatched`);
}

/** Starts a run, and gives its id. */
export async function begin(server: RunningServer, entry: string, inputs?: object, ask?: Ask): Promise<string> {
  const { status, json } = await server.post("/runs", { entry, inputs }, ask);
  assert.equal(status, 202);
  return json.run_id;
}

/** Starts a run, and gives it once it has ended or paused. */
export async function run(server: RunningServer, entry: string, inputs?: object, ask?: Ask) {
  const { status, json, text } = await server.post("/runs?wait=true", { entry, inputs }, ask);
  assert.equal(status, 200, text);
  return json;
}

export async function reaches(server: RunningServer, runId: string, status: string) {
  await until(async () => (await server.get(`/runs/${runId}`)).status === status, `the run is ${status}`);
  return await server.get(`/runs/${runId}`);
}

export function signed(method: string, path: string, id: string, body?: string, { key = HOOK_KEY, age = 0 } = {}): Ask {
  const timestamp = String(Math.floor(Date.now() / 1000) - age);
  const message = `touba-webhook-v1\n${timestamp}\n${id}\n${method}\n${path}\n${body ?? ""}`;
  const signature = `v1=${createHmac("sha256", key).update(message).digest("hex")}`;
  const headers = { "x-touba-timestamp": timestamp, "x-touba-event-id": id, "x-touba-signature": signature };
  return { token: null, body, headers };
}
