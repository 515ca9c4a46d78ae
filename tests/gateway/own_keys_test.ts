import assert from "node:assert/strict";
import { ownEntryName, seal } from "../../src/platform/secrets/own_keys.ts";
import { codeOf, FILES, gatewayFolder, scripted } from "../mcp/gateway.ts";
import { edit } from "../mcp/support.ts";
import { profileOf, storeOf } from "../secrets/support.ts";
import { issuer, serveSignOn, STORE_KEY } from "./issuer.ts";
import { at, remoteServer } from "./remote.ts";
import { connect } from "./team.ts";

const STORE = ".touba/secrets.local.json";
const keyOf = (name) => `tb_key_of_${name}_8Kd2Lq`;

function ownKeysFolder(servers, lists = {}) {
  const folder = gatewayFolder(servers, lists);
  folder.write(
    "secrets.json",
    profileOf({ API_KEY: { source: "touba_store", path: STORE, name: "API_KEY", per_identity: true } }),
  );
  const must = async (args, stdin) => {
    const { code, stdout, stderr } = await folder.touba(args, { env: STORE_KEY, stdin });
    assert.equal(code, 0, stderr);
    return stdout;
  };
  return Object.assign(folder, {
    must,
    setKey: (name) => must(["secret", "set", "API_KEY", "--identity", name, "--value-stdin"], keyOf(name)),
    pinAs: (name) => must(["mcp", "pin", ...FILES, "--identity", name]),
  });
}

/** A person at the console, without a browser. */
async function consoleOf(server, token) {
  const send = (path, init) => fetch(new URL(path, server.url), { redirect: "manual", ...init });
  const signedIn = await send("/console/sign-in", { method: "POST", body: new URLSearchParams({ token }) });
  await signedIn.text();
  const headers = { cookie: signedIn.headers.getSetCookie()[0].split(";")[0] };
  const visit = async (path, init) => {
    const response = await send(path, { headers, ...init });
    return { text: await response.text(), location: response.headers.get("location") };
  };
  const page = async () => (await visit("/console/keys")).text;
  const csrf = /name="csrf" value="(.*?)"/.exec(await page())[1];
  const post = (action, fields) =>
    visit(`/console/keys/${action}`, { method: "POST", body: new URLSearchParams({ csrf, ...fields }) });
  return { visit, page, post };
}

Deno.test("fifty people's keys each serve their own calls alone, through a reload and a restart", async () => {
  const names = Array.from({ length: 50 }, (_, index) => `person${index}`);
  await using provider = await issuer();
  await using remote = remoteServer({ accepts: () => true });
  const calls = [];
  remote.intercept = (message, { headers }) =>
    void (message?.method === "tools/call" && calls.push([message.params.arguments.by, headers.get("authorization")]));
  using folder = ownKeysFolder({ s: at(remote.url, { headers: { Authorization: "Bearer {API_KEY}" } }) });
  Deno.env.set("TOUBA_STORE_KEY", STORE_KEY.TOUBA_STORE_KEY);
  const holders = names.map((identity) => ({ name: "API_KEY", identity }));
  folder.write(
    STORE,
    storeOf(Object.fromEntries(holders.map((each) => [ownEntryName(each), seal(each, keyOf(each.identity))]))),
  );
  Deno.env.delete("TOUBA_STORE_KEY");
  await folder.pinAs(names[0]);

  for (const _start of [1, 2]) {
    await using server = await serveSignOn(folder, provider);
    const clients = await Promise.all(names.map(async (name) => await connect(server, await provider.tokenOf(name))));
    const callAll = () => Promise.all(clients.map((each, index) => each.call("greet", { by: names[index] })));
    await callAll();
    edit(folder, "touba.manifest.json", ({ servers }) => servers.s.timeout_ms = (servers.s.timeout_ms ?? 60_000) - 1);
    await callAll();
    assert.equal(codeOf(await clients[7].call("tell", { by: names[7] })), "SecretValueInResult");
    const { json } = await server.ask("GET", "/runs", { token: await provider.tokenOf(names[1]) });
    assert.deepEqual(json.runs.filter(({ initiator }) => initiator !== names[1]), []);
    await Promise.all(clients.map((each) => each[Symbol.asyncDispose]()));
  }
  assert.equal(calls.length, 202);
  assert.deepEqual(calls.filter(([by, key]) => key !== `Bearer ${keyOf(by)}`), []);
});

Deno.test("a person pastes a key and takes it back, and a call that lacks one says where to go", async () => {
  await using provider = await issuer();
  using folder = ownKeysFolder({ s: scripted("s") }, { s: { tools: ["act"] } });
  await folder.setKey("bo");
  assert.match(
    (await folder.touba(["mcp", "pin", ...FILES], { env: STORE_KEY })).stderr,
    /OwnKeyMissing[^]*--identity NAME/,
  );
  await folder.pinAs("bo");
  await using server = await serveSignOn(folder, provider);
  await using ana = await connect(server, await provider.tokenOf("ana"));
  await using bo = await connect(server, await provider.tokenOf("bo"));
  const whoseKey = async (each) =>
    (await each.call("act", { result: { content: [{ type: "text", text: "$HEAD" }] } })).text;
  const missing = `OwnKeyMissing: ana has no key for API_KEY yet: add it at ${server.url}/console/keys, and call again`;
  assert.equal(await whoseKey(ana), missing);

  const desk = await consoleOf(server, await provider.tokenOf("ana"));
  await desk.post("set", { name: "API_KEY", value: " ana_0wn_key_7Qx9Lm2Vw4\r\n" });
  assert.deepEqual([await whoseKey(ana), await whoseKey(bo)], ["ana_0wn_k", "tb_key_of"]);
  assert.doesNotMatch(folder.read(STORE) + await desk.page() + server.log, /0wn_key|key_of_bo/);
  assert.equal(await folder.must(["secret", "list"]), "API_KEY of ana\nAPI_KEY of bo\n");
  // What she pastes is refused in her own calls, in an argument, a result or across two blocks, and in nobody else's.
  const phrase = "the quarterly report is ready";
  await desk.post("set", { name: "API_KEY", value: phrase });
  const saying = (...texts) => ({ result: { content: texts.map((text) => ({ type: "text", text })) } });
  const tried = [saying(phrase), saying("$KEY"), saying(phrase.slice(0, 9), phrase.slice(9))];
  const codes = async (each) => (await Promise.all(tried.map((args) => each.call("act", args)))).map(codeOf);
  assert.deepEqual(await codes(ana), ["SecretValueInToolArguments", "SecretValueInResult", "SecretValueInResult"]);
  assert.deepEqual(await codes(bo), [phrase, "SecretValueInResult", phrase.slice(0, 9)]);
  await desk.post("remove", { kind: "key", name: "API_KEY" });
  assert.deepEqual([await whoseKey(ana), await whoseKey(bo)], [missing, "tb_key_of"]);

  // Whoever can write the store still cannot give one person another's key.
  edit(
    folder,
    STORE,
    ({ secrets }) => secrets[ownEntryName({ name: "API_KEY", identity: "ana" })] = Object.values(secrets)[0],
  );
  assert.equal(codeOf({ text: await whoseKey(ana) }), "SecretNotResolved");
  const { stderr } = await folder.touba(["secret", "set", "API_KEY", "--identity", "cy", "--value-stdin"], {
    stdin: "x",
  });
  assert.match(stderr, /TOUBA_STORE_KEY holds no key/);
});

Deno.test("a person connects their own account, and nobody else can finish that for them", async () => {
  await using provider = await issuer();
  await using remote = remoteServer();
  using folder = gatewayFolder({ wiki: at(remote.url, { per_identity: true }) }, {});
  const login = folder.start(["mcp", "login", "wiki", ...FILES, "--identity", "ops"], { env: STORE_KEY });
  for await (const url of login.stdout.pipeThrough(new TextDecoderStream())) await (await fetch(url.trim())).text();
  await Promise.all([new Response(login.stderr).text(), login.status]);
  assert.equal((await folder.touba(["mcp", "pin", ...FILES, "--identity", "ops"], { env: STORE_KEY })).code, 0);
  await using server = await serveSignOn(folder, provider);
  await using ana = await connect(server, await provider.tokenOf("ana"));
  await using bo = await connect(server, await provider.tokenOf("bo"));
  assert.match((await ana.call("greet")).text, /^OwnKeyMissing: ana has no login to wiki yet: add it at http.*keys/);

  const [desk, other] = await Promise.all(
    ["ana", "bo"].map(async (name) => consoleOf(server, await provider.tokenOf(name))),
  );
  const link = /href="(.console.keys.connect.*?)"/.exec(await desk.page())[1].replaceAll("&amp;", "&");
  assert.equal((await other.visit(link)).location, "/console/keys");
  const granted = await fetch((await desk.visit(link)).location, { redirect: "manual" });
  await granted.body?.cancel();
  await other.visit(granted.headers.get("location"));
  assert.match(await other.page(), /not a login that you began/);
  await desk.visit(granted.headers.get("location"));
  assert.match(await desk.page(), /Your account is connected/);
  assert.deepEqual([(await ana.call("greet")).text, codeOf(await bo.call("greet"))], ["hello", "OwnKeyMissing"]);
  assert.ok(!folder.read(STORE).includes(remote.access));
  await desk.post("remove", { kind: "login", name: "wiki" });
  assert.equal(codeOf(await ana.call("greet")), "OwnKeyMissing");
});

Deno.test("a kept handler holds its caller's key or its placeholder, and the broker sends that caller's", async () => {
  const sent = [];
  await using site = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ url, headers }) => {
    sent.push(`${new URL(url).pathname} ${headers.get("authorization")}`);
    return new Response("");
  });
  const host = `127.0.0.1:${site.addr.port}`;
  await using provider = await issuer();
  using folder = ownKeysFolder({});
  const tool = (name) =>
    `tool ${name}\n  takes by as Text\n  gives Text\n  requires network, secret_read\n  secrets API_KEY\n`;
  folder.write("t.tb", `module t\n\n${tool("Plain")}\n${tool("Brokered")}`);
  folder.write(
    "handlers/send.ts",
    `import { defineTool } from "@touba/sdk";
    const inputSignature = [{ name: "by", type_ref: "Text" }];
    await defineTool({ toolRef: "tool:t/" + Deno.args[0], inputSignature, async run({ request: by, context }) {
      const key = context.env.API_KEY;
      await (await fetch("http://${host}/" + by, { headers: { authorization: "Bearer " + key } })).text();
      return by === "tell" ? key : key.slice(0, 13);
    } });`,
  );
  const binding = (name) => ({
    handler: { kind: "process", command: "deno", args: ["handlers/send.ts", name], keep_alive: true },
    ...{ grants: ["network", "secret_read"], secrets: ["API_KEY"], effect_contract: { kind: "none" } },
    sandbox: { network_hosts: [host] },
  });
  const brokered = { ...binding("Brokered"), brokered_secrets: { API_KEY: { hosts: [host] } } };
  folder.write("touba.manifest.json", {
    manifest_version: "touba-manifest-v1",
    bindings: { "tool:t/Plain": binding("Plain"), "tool:t/Brokered": brokered },
  });
  for (const name of ["ana", "bob"]) await folder.setKey(name);
  await using server = await serveSignOn(folder, provider, {
    flags: ["t.tb", "--expose", "Plain", "--expose", "Brokered"],
  });
  const call = async (by, name, input = by) => {
    await using client = await connect(server, await provider.tokenOf(by));
    const answer = await client.call(name, { by: input });
    return answer.structuredContent?.result ?? codeOf(answer);
  };
  const callers = ["ana", "bob", "ana"];
  for (const by of callers) {
    assert.deepEqual([await call(by, "Plain"), await call(by, "Brokered")], [`tb_key_of_${by}`, "touba_placeho"]);
  }
  assert.deepEqual(sent, callers.flatMap((by) => Array(2).fill(`/${by} Bearer ${keyOf(by)}`)));
  assert.deepEqual([await call("cy", "Brokered"), await call("bob", "Plain", "tell")], [
    "OwnKeyMissing",
    "SecretValueInResult",
  ]);
});

Deno.test("per_identity holds with any source or none, and the shared value serves nobody", async () => {
  using folder = ownKeysFolder({});
  await folder.setKey("ana");
  const sources = [
    {},
    { source: "env", name: "SHARED" },
    { source: "dotenv", path: "keys.env", name: "API_KEY" },
    { source: "command", command: ["echo", "tb_shared_key_5Hq8Zr"] },
  ];
  const check = async (...flags) => {
    const env = { ...STORE_KEY, SHARED: "tb_shared_key_5Hq8Zr" };
    const { stdout, stderr } = await folder.touba(["secret", "check", "API_KEY", ...flags], { env });
    return /of \w+ is usable|(?<=error\[)\w+/.exec(stdout + stderr)[0];
  };
  const inProfile = (...flags) => check("--secrets", "secrets.json", ...flags);
  for (const source of sources) {
    folder.write("secrets.json", profileOf({ API_KEY: { ...source, per_identity: true } }));
    assert.deepEqual(
      await Promise.all([inProfile("--identity", "ana"), inProfile("--identity", "bo"), inProfile()]),
      ["of ana is usable", "OwnKeyMissing", "OwnKeyMissing"],
    );
  }
  assert.deepEqual([await check("--identity", "ana"), await check("--identity", "bo")], [
    "of ana is usable",
    "OwnKeyMissing",
  ]);
  folder.write("secrets.json", profileOf({ API_KEY: { per_identity: true, status: "revoked" } }));
  assert.equal(await inProfile("--identity", "ana"), "SecretHandleRevoked");

  const elsewhere = { source: "touba_store", path: "people.json", name: "OWN", per_identity: true };
  folder.write("secrets.json", profileOf({ API_KEY: elsewhere }));
  const { stderr } = await folder.touba([
    "secret",
    "check",
    "API_KEY",
    "--secrets",
    "secrets.json",
    "--identity",
    "bo",
  ]);
  assert.match(stderr, /touba secret set OWN --store people.json --identity NAME/);
});
