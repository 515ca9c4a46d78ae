// An MCP server whose every tool does what its arguments say. It reads its lists from server.json, in its folder.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const name = process.argv[2] ?? "server";
const settings = () => JSON.parse(readFileSync(`${name}.json`, "utf8"));
const text = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });
const asked = new Map();
const cancelled = [];
let state = null;
let capabilities;

// A client cannot send the key, so it writes $KEY where the server is to put it.
const key = process.env.API_KEY ?? "";
const planted = (json) =>
  json.replaceAll("$KEY64", Buffer.from(`png${key}`).toString("base64")).replaceAll("$KEY", key).replaceAll(
    "$HEAD",
    key.slice(0, 9),
  ).replaceAll("$TAIL", key.slice(9));
const send = (message) => process.stdout.write(`${planted(JSON.stringify({ jsonrpc: "2.0", ...message }))}\n`);

function ask(request) {
  const id = `ask-${asked.size}`;
  send({ id, ...request });
  return new Promise((resolve) => asked.set(id, resolve));
}

async function act({ arguments: script = {}, _meta }, id, line) {
  if (script.pay) appendFileSync("ledger", `${script.pay} ${_meta?.["touba/effect_id"]} ${process.env.TARGET}\n`);
  if ("set" in script) state = script.set;
  for (const params of script.progress ?? []) {
    send({ method: "notifications/progress", params: { ...params, progressToken: _meta.progressToken } });
  }
  for (const notification of script.notify ?? []) send(notification);
  if (script.flood) {
    const noise = `${
      JSON.stringify({ jsonrpc: "2.0", method: "notifications/message", params: { level: "info", data: 1 } })
    }\n`;
    const pour = () => process.stdout.write(noise.repeat(1000), () => setImmediate(pour));
    pour();
  }
  while (script.spin);
  const stop = new AbortController();
  const watch = script.givesUpOn && setInterval(() => existsSync(script.givesUpOn) && stop.abort(), 20);
  const pages = await Promise.allSettled(
    (script.fetch ?? []).map(async (url) => await (await fetch(planted(url), { signal: stop.signal })).text()),
  );
  clearInterval(watch);
  if (pages.some(({ status }) => status === "rejected")) return { result: { ...text("unreachable"), isError: true } };
  if (script.exit) process.exit(script.exit);
  if (script.sleep) await sleep(script.sleep);
  while (script.until && !existsSync(script.until)) await sleep(20);
  if (script.long) {
    const result = text("x".repeat(script.long));
    return void process.stdout.write(
      `${JSON.stringify(script.idLast ? { result, jsonrpc: "2.0", id } : { jsonrpc: "2.0", id, result })}\n`,
    );
  }
  if (script.raw) return void process.stdout.write(`{"jsonrpc":"2.0","id":${id},"result":${script.raw}}\n`);
  if (script.error) return { error: script.error };
  if (script.ask) return { result: text(await ask(script.ask)) };
  return {
    result: script.result ??
      text({ state, pid: process.pid, cancelled, capabilities, line, region: process.env.REGION }),
  };
}

const METHODS = {
  initialize({ protocolVersion, capabilities: given }) {
    const { instructions, lastWords, extensions } = settings();
    if (lastWords) {
      console.error(planted(lastWords));
      process.exit(7);
    }
    capabilities = given;
    const own = {
      tools: { listChanged: true },
      resources: { subscribe: true },
      prompts: {},
      logging: {},
      completions: {},
      extensions,
    };
    return { protocolVersion, capabilities: own, serverInfo: { name, version: "1" }, instructions };
  },
  "ping": () => ({}),
  "logging/setLevel": () => ({}),
  "tools/list"({ cursor } = {}) {
    const { tools } = settings();
    return cursor === undefined ? { tools: tools.slice(0, 1), nextCursor: "" } : { tools: tools.slice(1) };
  },
  "prompts/list": () => ({ prompts: settings().prompts ?? [] }),
  "prompts/get": ({ arguments: { word } }) => ({ messages: [{ role: "user", content: { type: "text", text: word } }] }),
  "completion/complete": ({ ref }) => ({ completion: { values: [`${name} ${ref.name ?? ref.uri}`] } }),
  "resources/list"() {
    if (settings().wantsRoots) ask({ method: "roots/list" }).then((roots) => state = roots);
    return { resources: [{ uri: `${name}://listed`, name }] };
  },
  "resources/templates/list": () => ({ resourceTemplates: [{ uriTemplate: `${name}://say/{word}`, name }] }),
  "resources/read": ({ uri }) => ({ contents: [{ uri, text: `${name} has ${uri}` }] }),
  "resources/subscribe": () => ({}),
  "resources/unsubscribe"({ uri }) {
    appendFileSync("unsubscribed", `${uri}\n`);
    return {};
  },
};

createInterface({ input: process.stdin }).on("close", async () => {
  await sleep(settings().savesForMs ?? 0);
  appendFileSync("saved", "yes");
  process.exit();
}).on("line", async (line) => {
  const { id, method, params, ...answer } = JSON.parse(line);
  if (method === "initialize") appendFileSync("starts", `${name}\n`);
  if (method === "notifications/cancelled") cancelled.push(params.requestId);
  if (method === undefined) return asked.get(id)(answer.result ?? answer.error);
  if (id === undefined) return;
  if (method === settings().refuses) return send({ id, error: { code: -32603, message: "$KEY has expired" } });
  if (settings().stateless) {
    if (method === "initialize") return send({ id, error: { code: -32601, message: "Method not found" } });
    if (method === "server/discover") {
      return send({ id, result: { resultType: "complete", capabilities: { tools: {} } } });
    }
  }
  const outcome = method === "tools/call" ? await act(params, id, line) : { result: METHODS[method](params) };
  if (outcome) send({ id, ...outcome });
});
