import assert from "node:assert/strict";
import { parseSchedule } from "../../src/frontends/server/triggers/parse_schedule.ts";
import { type Folder, until } from "../support/touba.ts";
import { RunningServer } from "./running_server.ts";
import { effects, ENV, FLAGS, inJournal, reaches, serveShop, shop, signed } from "./shop.ts";

const ORDER = "/hooks/order";

function order(label: unknown) {
  return JSON.stringify({ order: { label, extra: true } });
}

function deliver(server: RunningServer, id: string, label: unknown) {
  return server.ask("POST", ORDER, signed("POST", ORDER, id, order(label)));
}

async function pruneAll(folder: Folder) {
  const { code, stderr } = await folder.touba(["runs", "prune", "--older-than", "0s"]);
  assert.equal(code, 0, stderr);
}

Deno.test("webhooks", async (t) => {
  using folder = shop({ Ordered: { payload: { max_bytes: 200 } }, Counted: {}, Tick: { enabled: false } });
  await using server = await serveShop(folder);

  await t.step("a request that is not signed as it was sent starts nothing", async () => {
    const body = order("forged");
    const good = signed("POST", ORDER, "e", body);
    const changed = (name: string, value: string) => ({ ...good, headers: { ...good.headers, [name]: value } });
    const invalid = [
      { body },
      { ...good, body: `${body} ` },
      signed("POST", ORDER, "e", body, { key: "another key" }),
      signed("PUT", ORDER, "e", body),
      signed("POST", `${ORDER}?a=1`, "e", body),
      changed("x-touba-event-id", "other"),
      changed("x-touba-timestamp", String(Number(good.headers["x-touba-timestamp"]) + 1)),
      changed("x-touba-signature", good.headers["x-touba-signature"].slice(0, -2)),
    ];
    const cases = [
      ...invalid.map((ask) => [401, "WebhookSignatureInvalid", ask]),
      [401, "WebhookTimestampOutOfRange", signed("POST", ORDER, "e", body, { age: 302 })],
      [401, "WebhookTimestampOutOfRange", signed("POST", ORDER, "e", body, { age: -400 })],
      [413, "RequestBodyTooLarge", signed("POST", ORDER, "e", order("x".repeat(200)))],
      [400, "InvalidRequest", signed("POST", ORDER, "e", "label=1")],
      [422, "EntryInputSchemaInvalid", signed("POST", ORDER, "e", "{}")],
      [422, "EntryInputSchemaInvalid", signed("POST", ORDER, "e", order(1))],
    ];
    for (const [status, code, ask] of cases) {
      const answer = await server.ask("POST", ORDER, ask);
      assert.deepEqual([answer.status, answer.code], [status, code]);
    }
    assert.deepEqual((await server.get("/runs")).runs, []);
  });

  await t.step("an event runs once, however often it is delivered", async () => {
    const path = `${ORDER}?from=caf%C3%A9`;
    const ask = signed("POST", path, "e", '\ufeff{ "order": {"label": "thé"} }\r\n', { age: 200 });
    const answers = await Promise.all(Array.from({ length: 5 }, () => server.ask("POST", path, ask)));
    answers.push(await deliver(server, "e", "another body"));
    const [{ json: { run_id } }] = answers;
    assert.deepEqual(answers.map(({ status, json }) => [status, json]), Array(6).fill([202, { run_id }]));
    await reaches(server, run_id, "success");
    assert.deepEqual(effects(folder), ["thé"]);
    assert.equal((await server.get("/runs")).runs[0].trigger_ref, "trigger:shop/Ordered");
  });

  await t.step("with no body the payload is the query, read by each parameter's type", async () => {
    const path = "/hooks/count?n=3&unit=007";
    const { json } = await server.ask("GET", path, signed("GET", path, "e"));
    assert.equal((await reaches(server, json.run_id, "success")).result, "3 007");
    assert.equal((await server.post("/runs", { entry: "Count", inputs: { n: 1, unit: "" } })).code, "EntryNotFound");
  });
});

Deno.test("event ids and the daily count outlive a prune and a restart", async () => {
  using folder = shop({ Ordered: { limits: { max_runs_per_day: 2 } } });
  await using first = await serveShop(folder);
  assert.equal((await deliver(first, "refused", 1)).status, 422);
  for (const id of ["a", "b"]) await reaches(first, (await deliver(first, id, id)).json.run_id, "success");
  await first.stop("SIGKILL");
  await pruneAll(folder);
  assert.deepEqual(inJournal(folder, "SELECT * FROM runs"), []);

  await using second = await serveShop(folder);
  assert.equal((await deliver(second, "a", "a")).headers.get("idempotent-replayed"), "true");
  const over = await deliver(second, "c", "c");
  assert.deepEqual([over.status, over.code], [429, "TriggerDailyLimitReached"]);
  assert.ok(Number(over.headers.get("retry-after")) <= 86_400);

  inJournal(folder, "UPDATE trigger_days SET day = date('now', '-1 day')");
  await reaches(second, (await deliver(second, "c", "c")).json.run_id, "success");
  assert.deepEqual(effects(folder), ["a", "b", "c"]);
  inJournal(folder, "UPDATE requests SET keep_until = '2000'");
  await pruneAll(folder);
  assert.deepEqual(inJournal(folder, "SELECT * FROM requests"), []);
});

Deno.test("a trigger's run is cancelled at its timeout", async () => {
  using folder = shop({ Ordered: { limits: { timeout_ms: 200 } } });
  await using server = await serveShop(folder);
  const { json } = await deliver(server, "slow", "hold");
  assert.equal((await reaches(server, json.run_id, "cancelled")).reason, "timeout");
});

Deno.test("a schedule fires up to its daily limit, which the manifest cannot raise", async () => {
  using folder = shop({ Tick: { limits: { max_runs_per_day: 50 } } });
  await using server = await RunningServer.start(folder, FLAGS, { env: ENV });
  await until(() => server.log.includes("TriggerDailyLimitReached"), "the limit is reached");
  const { runs } = await server.get("/runs");
  assert.equal(runs.length, 2);
  assert.equal((await reaches(server, runs[0].run_id, "success")).result, "1 tick");
});

Deno.test("a schedule gives its next instant", () => {
  const cases = [
    ["every 30s", "2030-01-01T00:00:00Z", "2030-01-01T00:00:30Z"],
    [" Every  6 h ", "2030-01-01T07:10:00Z", "2030-01-01T12:00:00Z"],
    ["0 8 * * *", "2030-01-01T08:00:00Z", "2030-01-02T08:00:00Z"],
    ["0 8 * * MON-FRI Europe/Paris", "2030-01-04T12:00:00Z", "2030-01-07T07:00:00Z"],
    ["0 8 * * * Europe/Paris", "2030-07-01T00:00:00Z", "2030-07-01T06:00:00Z"],
    // In Paris, 02:30 does not come on 31 March 2030, and comes twice on 27 October.
    ["30 2 * * * Europe/Paris", "2030-03-30T12:00:00Z", "2030-03-31T01:00:00Z"],
    ["30 2 * * * Europe/Paris", "2030-10-27T00:30:00Z", "2030-10-28T01:30:00Z"],
  ];
  for (const [text, after, next] of cases) assert.equal(parseSchedule(text)(Date.parse(after)), Date.parse(next), text);
});

Deno.test("a schedule that is wrong, or never comes, is refused", () => {
  const texts = [
    "",
    "daily",
    "every 0s",
    "every 1.5h",
    "every 5",
    "every 1 2s",
    "* * * *",
    "0 0 8 * * *",
    "61 * * * *",
  ];
  for (const text of [...texts, "0 8 * * * Mars/Olympus", "0 0 30 2 *", "0 8 * * * UTC UTC", "a b c d e"]) {
    assert.throws(() => parseSchedule(text), { code: "InvalidTriggerSchedule" }, text);
  }
});

Deno.test("a trigger answers at its path as written and by its method, and nowhere else", async () => {
  using folder = shop({ Ordered: {}, Counted: {} });
  const [order, count] = ["/:any/é|//a:b/", "/hooks/*"];
  folder.write("shop.tb", folder.read("shop.tb").replace(ORDER, order).replace("/hooks/count", count));
  await using server = await serveShop(folder);
  const statusOf = async (method, path) => (await server.ask(method, path, { token: null })).status;
  assert.deepEqual([await statusOf("POST", order), await statusOf("GET", count)], [401, 401]);
  assert.deepEqual([await statusOf("POST", order.replace(":any", "x")), await statusOf("GET", "/hooks/x")], [404, 404]);
  assert.deepEqual([await statusOf("HEAD", count), await statusOf("HEAD", "/runs")], [405, 405]);
});
