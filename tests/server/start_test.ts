import assert from "node:assert/strict";
import type { Folder } from "../support/touba.ts";
import { RunningServer, TOKEN } from "./running_server.ts";
import { ACCOUNTS, API_KEY, ENV, FILES, FLAGS, HOOK_KEY, PROGRAM, run, serveShop, shop, TREASURY } from "./shop.ts";

const SECRETS = [TOKEN, ACCOUNTS, HOOK_KEY, API_KEY];
const USUAL = [...FLAGS, "--expose", "Once"];
const NOTICE = ["--notice-url-env", "CHAT", "--notice-secret-env", "KEY"];

function edit(file: string, change: (json) => unknown) {
  return (folder: Folder) => {
    const json = folder.json(file);
    change(json);
    folder.write(file, json);
  };
}

function editWork(change: (binding) => unknown) {
  return edit("manifest.json", ({ bindings }) => change(bindings["tool:shop/Work"]));
}

function editProgram(from: string, to: string) {
  return (folder: Folder) => folder.write("shop.tb", PROGRAM.replace(from, to));
}

const REFUSALS = {
  InvalidServerCredential: {
    "an empty token": { env: { SERVER_TOKEN: "" } },
    "a short token": { env: { SERVER_TOKEN: "abc" } },
    "a token in place of its variable": { variable: TOKEN },
    "one token for two": { env: { SERVER_TOKEN: ACCOUNTS } },
    "one token for two identities": {
      change: (folder) => folder.write("keys.env", folder.read("keys.env").replace(TREASURY, ACCOUNTS)),
    },
    "a notice's key that is not base64": {
      args: [...USUAL, ...NOTICE],
      env: { CHAT: "http://127.0.0.1/", KEY: "not base64!" },
    },
    "a webhook key that is a token": { env: { HOOK_KEY: TOKEN } },
    "a webhook with no key": { triggers: { Ordered: {} }, args: FILES },
  },
  ServerCredentialExposed: {
    "the token in handler.env": { change: editWork(({ handler }) => handler.env = ["SERVER_TOKEN"]) },
    "the webhook key under another name": {
      env: { COPY: HOOK_KEY },
      change: editWork(({ handler }) => handler.env = ["COPY"]),
    },
    "an identity's handle on a binding": { change: editWork((binding) => binding.secrets = ["FINANCE_TOKEN"]) },
  },
  InvalidIdentitiesFile: {
    "a token in place of its handle": {
      change: edit("identities.json", (file) => file.identities[ACCOUNTS] = { name: "a" }),
    },
  },
  SecretNotResolved: {
    "an unknown handle": { change: edit("identities.json", (file) => file.identities.NOBODY = { name: "n" }) },
  },
  InvalidTriggerSchedule: { "a bad schedule": { triggers: { Tick: {} }, change: editProgram("every 1s", "often") } },
  TriggerRouteConflict: {
    "a path of the API": { triggers: { Ordered: {} }, change: editProgram("/hooks/order", "/runs/new") },
    "the MCP endpoint": { triggers: { Ordered: {} }, change: editProgram("/hooks/order", "/mcp") },
    "a path of the console": { triggers: { Ordered: {} }, change: editProgram("/hooks/order", "/console/sign-in") },
    "one route for two": {
      triggers: { Ordered: {}, Counted: {} },
      change: editProgram('GET "/hooks/count"', 'POST "/hooks/order"'),
    },
  },
  InvalidToolBindingManifest: {
    "an unknown trigger": { triggers: { Tock: {} } },
    "another kind of source": { triggers: { Tick: { source: { kind: "request" } } } },
  },
  EntryNotFound: { "an unknown entry": { args: [...FILES, "--expose", "Onse"] } },
  InvalidCommandLine: { "nothing to serve": { args: FILES } },
  InvalidRunOptions: { "no journal": { args: [...USUAL, "--state", "none"] } },
};

for (const [code, cases] of Object.entries(REFUSALS)) {
  for (const [name, { env, args = USUAL, variable = "SERVER_TOKEN", triggers, change }] of Object.entries(cases)) {
    Deno.test(`serve refuses to start with ${name}`, async () => {
      using folder = shop(triggers);
      change?.(folder);
      const line = ["serve", ...args, "--port", "0", "--auth-token-env", variable];
      const child = folder.start(line, { env: { ...ENV, SERVER_TOKEN: TOKEN, ...env } });
      // A server that started after all would never exit.
      for await (const _ of child.stdout) child.kill("SIGKILL");
      const stderr = await new Response(child.stderr).text();
      assert.equal((await child.status).code, code === "InvalidCommandLine" ? 2 : 1);
      assert.match(stderr, new RegExp(`^error\\[${code}\\]`));
      assert.ok(SECRETS.every((secret) => !stderr.includes(secret)));
    });
  }
}

Deno.test("serve says when its port is taken", async () => {
  using folder = shop();
  using taken = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const line = ["serve", ...USUAL, "--port", String(taken.addr.port), "--auth-token-env", "SERVER_TOKEN"];
  const { code, stderr } = await folder.touba(line, { env: { ...ENV, SERVER_TOKEN: TOKEN } });
  assert.equal(code, 1);
  assert.match(stderr, /ServerAddressUnavailable.*another program/);
});

Deno.test("no credential or secret reaches an answer, the log or the journal", async () => {
  using folder = shop();
  await using server = await serveShop(folder);
  const received = [];
  for (const secret of SECRETS) {
    const refused = await server.post("/runs", { entry: "Once", inputs: { label: `is it ${secret}?` } });
    assert.deepEqual([refused.status, refused.code], [422, "SecretValueInRequest"]);
    folder.write("data/found", `found ${secret}`);
    const told = await run(server, "Once", { label: "tell" }, { headers: { "idempotency-key": secret } });
    const complained = await run(server, "Once", { label: "complain" });
    assert.equal(told.reason, "SecretValueInResult");
    assert.match(complained.errors[0].message, /found \[redacted-secret\]/);
    received.push(
      refused.text,
      told,
      complained,
      await (await server.fetch("GET", `/runs/${told.run_id}/events`)).text(),
    );
  }
  assert.equal((await server.get("/runs")).runs.length, 2 * SECRETS.length);
  await server.stop("SIGKILL");
  const everything = JSON.stringify([received, server.log, folder.files(".touba").map((file) => folder.read(file))]);
  assert.deepEqual(SECRETS.filter((secret) => everything.includes(secret)), []);
});

Deno.test("a project is served under its profile, which sees no other profile's runs", async () => {
  using folder = shop();
  folder.write("app/touba.project.json", {
    project_version: "touba-project-v1",
    entry: "src/app.tb",
    run_profiles: { dev: {}, staging: {} },
  });
  folder.write("app/src/app.tb", "module app\n\nfunction Answer\n    gives Int\n    do\n        give 42\n");
  const { code, stderr } = await folder.touba(["prepare", "--project", "app"]);
  assert.equal(code, 0, stderr);
  const start = (profile: string) =>
    RunningServer.start(folder, ["--project", "app", "--profile", profile, "--expose", "Answer"]);
  await using dev = await start("dev");
  await using staging = await start("staging");
  assert.equal((await run(dev, "Answer")).result, 42);
  assert.deepEqual((await staging.get("/runs")).runs, []);
});
