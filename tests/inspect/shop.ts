import { Folder } from "../support/touba.ts";

/** A program with one of everything: a trigger, nested agents, a fallback, recursion, approvals and a memory. */
const SOURCE = `module shop

memory Notes

tool Search
    gives Text
    requires network

tool Cached
    gives Text
    requires filesystem_read

tool Pay
    gives Text
    requires network, secret_read
    secrets PAY_KEY
    human.approve
        with role as "finance"

tool Remember
    gives Text
    requires memory_write
    uses memory Notes write

tool Restart
    gives Text
    requires process

tool Legacy
    gives Text

tool Mail
    gives Text
    requires network

skill Find
    gives Text
    uses Search
    do
        Search
    on failure handler
        fallback Cached

skill Checkout
    gives Text
    uses Pay
    uses Remember
    memory Notes write
    do
        Remember
        Pay

skill Retry
    gives Text
    uses Retry
    uses Repair
    do
        Repair

skill Repair
    gives Text
    uses Retry
    uses Restart
    uses Legacy
    uses Mail
    do
        Restart

agent Helper
    responsibility "Answer questions"
    gives Text
    uses Find
    uses Checkout
    callable_by agent Cashier

agent Cashier
    responsibility "Take orders"
    gives Text
    uses Helper
    uses Checkout
    callable_by strategy Serve

strategy Serve
    gives Text
    uses Cashier
    uses Retry
    do
        Cashier
            into said
        give said

trigger Nightly
    on schedule "0 3 * * *"
    runs strategy Serve
    limits
        max_runs_per_day as 1
        timeout_ms as 1000
`;

export function deno(name: string) {
  return { kind: "process", command: "deno", args: [`handlers/${name}.ts`] };
}

// deno-lint-ignore no-explicit-any
export function shopManifest(): any {
  return {
    manifest_version: "touba-manifest-v1",
    bindings: {
      "tool:shop/Search": { handler: deno("search"), grants: ["network", "process"] },
      "tool:shop/Cached": { handler: deno("cached"), grants: ["filesystem_read"], sandbox: { read_paths: ["cache"] } },
      "tool:shop/Pay": {
        handler: { ...deno("pay"), env: ["HTTPS_PROXY"] },
        grants: ["network", "secret_read"],
        secrets: ["PAY_KEY"],
        sandbox: { network_hosts: ["pay.example.com:443"] },
        approval_policy: { distinct_from: "initiator" },
      },
      "tool:shop/Remember": {
        handler: deno("remember"),
        grants: ["memory_write"],
        memories: [{ ref: "memory:shop/Notes", access: "write" }],
        sandbox: { write_paths: ["notes"] },
      },
      "tool:shop/Restart": { handler: deno("restart"), grants: ["process"], sandbox: { commands: ["systemctl"] } },
      "tool:shop/Legacy": {
        handler: { kind: "process", command: "node", args: ["handlers/legacy.mjs"] },
        sandbox: { required: false },
      },
      "tool:shop/Mail": { handler: deno("mail") },
    },
    agent_secret_scopes: { "agent:shop/Cashier": ["PAY_KEY"] },
    triggers: { "trigger:shop/Nightly": { enabled: false } },
  };
}

export function shop(manifest = shopManifest()) {
  return new Folder({ "shop.tb": SOURCE, "m.json": manifest });
}

/** A skill with parallel branches, a failure that falls back, an agent, and a tool that waits for approval. */
export const ERRAND = `
tool Fetch
    takes n as Int
    gives Int

tool Flaky
    gives Text

tool Spare
    gives Text

tool Send
    gives Text
    requires secret_read
    secrets API_KEY
    human.approve

skill Look
    gives Text
    uses Flaky
    do
        Flaky
    on failure handler
        fallback Spare

agent Scout
    responsibility "Look around"
    gives Text
    uses Look
    callable_by strategy Errand

strategy Errand
    gives Text
    uses Fetch
    uses Scout
    uses Send
    do
        parallel Fetch
            each n in [1, 2, 3]
            with n as n
            max_concurrency 2
            max_items 3
            into all
        Scout
            into seen
        show
            with message as "a private message"
        Send
`;

const effect_contract = { kind: "none" };

export const ERRAND_BINDINGS = {
  Fetch: { answer: "return ok(args.n)", effect_contract },
  Flaky: { answer: "return fail()", effect_contract },
  Spare: { answer: 'return ok("spare")', effect_contract },
  Send: { answer: 'return ok("a private result")', grants: ["secret_read"], secrets: ["API_KEY"] },
};
