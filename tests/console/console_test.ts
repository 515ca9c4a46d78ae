import assert from "node:assert/strict";
import { edit } from "../mcp/support.ts";
import { reaches } from "../server/shop.ts";
import { until } from "../support/touba.ts";
import { as, assistant, decide, desk, refund, serveDesk, start, tokenOf } from "./desk.ts";
import { SignedIn } from "./signed_in.ts";

const approval = (run, decision = "approved") => ({ id: run.pending_approvals[0].id, decision });

Deno.test("a server's identities, through the API and the console", async (t) => {
  using folder = await desk();
  await using server = await serveDesk(folder, ["--approval-wait-ms", "0", "--public-url", "https://touba.example"]);
  const signIn = (name: string) => SignedIn.withToken(server.url, tokenOf(name));
  const [finance, operations, auditor] = await Promise.all(["finance", "operations", "auditor"].map(signIn));
  const get = (path: string, name: string) => server.ask("GET", path, as(name));
  const waiting = await refund(server, "A-1", { reason: "private words" });
  const path = `/runs/${waiting.run_id}`;

  await t.step("each route takes its own right", async () => {
    const routes = {
      "POST /runs": "assistant storefront unlisted",
      "POST /mcp": "assistant storefront unlisted",
      "GET /runs": "storefront auditor operations unlisted",
      [`GET ${path}`]: "storefront auditor operations unlisted",
      [`GET ${path}?values=true`]: "operations",
      "GET /approvals": "finance operations",
      "POST /runs/none/decisions": "finance operations",
      "POST /runs/none/answers": "finance operations",
      "GET /runs/none/events": "storefront auditor operations unlisted",
      ...Object.fromEntries(
        ["resolutions", "resume", "retry", "cancel"].map((verb) => [`POST /runs/none/${verb}`, "operations"]),
      ),
    };
    for (const [route, expected] of Object.entries(routes)) {
      const allowed = [];
      for (const name of ["finance", "assistant", "storefront", "auditor", "operations", "unlisted"]) {
        const { status, code } = await server.ask(...route.split(" "), as(name));
        if (status !== 403) allowed.push(name);
        else assert.equal(code, "RightRequired");
      }
      assert.equal(allowed.join(" "), expected, route);
    }
  });

  await t.step("read covers one's own runs, and read_all shows no value", async () => {
    const own = await refund(server, "A-2", { by: "treasury" });
    assert.deepEqual((await get("/runs", "treasury")).json.runs.map(({ run_id }) => run_id), [own.run_id]);
    assert.equal((await get("/runs?initiator=storefront", "treasury")).code, "RightRequired");
    for (const rest of ["", "/events"]) assert.equal((await get(path + rest, "treasury")).code, "RunNotFound");
    assert.equal((await get(`${path}/events?messages=true`, "auditor")).code, "RightRequired");

    const treasury = await signIn("treasury");
    assert.doesNotMatch(
      (await treasury.get("/runs")).html + (await treasury.get("/calls")).html,
      RegExp(waiting.run_id),
    );
    assert.doesNotMatch((await treasury.get(path)).text, /Timeline/);
    const seen = [await get(path, "auditor"), await auditor.get(path), await auditor.get("")];
    assert.doesNotMatch(JSON.stringify(seen), /private words|Espresso/);
    assert.match(seen[1].text, /Timeline/);
    for (const name of ["storefront", "operations"]) {
      assert.match((await get(path, name)).text, /private words/);
    }
    for (const page of ["/runs", "/calls", "/authority"]) assert.equal((await finance.get(page)).status, 403);

    // Whoever decides is asked only what their roles and the policy let them sign.
    const asked = async (name) => (await get("/approvals", name)).json.approvals.map(({ context }) => context.order_id);
    assert.deepEqual([await asked("finance"), await asked("treasury")], [["A-1", "A-2"], ["A-1"]]);
    assert.match((await treasury.get("")).text, /^ \(1\) Inbox/);
    const ended = await decide(server, own);
    assert.deepEqual([ended.status, ended.result, ended.messages], ["success", null, []]);
  });

  await t.step("a session's cookie is private, and its pages may load nothing from elsewhere", async () => {
    assert.match(finance.setCookie, /; Path=\/console; HttpOnly; SameSite=Lax$/);
    const policy = (await finance.get("")).headers.get("content-security-policy");
    assert.match(policy, /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
    assert.doesNotMatch(policy, /unsafe/);
    const cookie = finance.setCookie.split(";")[0];
    assert.equal((await server.ask("GET", "/approvals", { token: null, headers: { cookie } })).status, 401);
  });

  await t.step("signing in takes a valid token, and leads only to the console", async () => {
    async function send(fields, headers = {}) {
      const init = { method: "POST", body: new URLSearchParams(fields), headers, redirect: "manual" };
      const response = await fetch(`${server.url}/console/sign-in`, init);
      await response.body?.cancel();
      return [response.status, response.headers.get("location"), /Secure/.test(response.headers.get("set-cookie"))];
    }
    const token = ` ${tokenOf("unlisted")}\n`;
    assert.deepEqual(await send({ token: "wrong" }), [401, null, false]);
    assert.deepEqual(await send({ token }, { origin: "https://other.example" }), [403, null, false]);
    assert.deepEqual(await send({ token, next: "//other.example" }), [303, "/console", false]);
    const viaProxy = await send({ token, next: `/console${path}` }, { origin: "https://touba.example" });
    assert.deepEqual(viaProxy, [303, `/console${path}`, true]);
    const link = await (await fetch(`${server.url}/console${path}`)).text();
    assert.deepEqual([/Sign in/.test(link), /private words/.test(link)], [true, false]);
  });

  await t.step("a forged form, or one beyond its sender's rights, does nothing", async () => {
    const forgeries = [[{ csrf: "" }], [{ csrf: operations.csrf }], [{}, { "sec-fetch-site": "same-site" }], [{}, {
      origin: "null",
    }]];
    for (const [fields, headers] of forgeries) {
      const { status, text } = await finance.post(`${path}/decide`, { ...approval(waiting), ...fields }, headers);
      assert.deepEqual([status, /OriginNotAllowed/.test(text)], [403, true]);
    }
    for (const verb of ["decide", "answer"]) {
      assert.equal((await auditor.post(`${path}/${verb}`, approval(waiting))).status, 403);
    }
    for (const verb of ["cancel", "retry", "resume", "resolve"]) {
      assert.equal((await finance.post(`${path}/${verb}`)).status, 403);
    }
    assert.equal((await auditor.post("/marks/clear")).status, 403);
    assert.equal(
      (await finance.post(`${path}/decide`, { ...approval(waiting), comment: "x".repeat(2 ** 20) })).status,
      413,
    );
    assert.equal((await server.get(path)).phase, "waiting");
  });

  await t.step("each decision, answer, resolution, retry and cancellation records who made it", async () => {
    const done = async (run) =>
      (await get(`/runs/${run.run_id}?values=true`, "operations")).json.values.actions.map(({ kind, by }) =>
        `${kind} ${by}`
      );
    const decided = await finance.post(`${path}/decide`, {
      ...approval(waiting),
      comment: "one\r\ntwo",
      back: "/console?",
    });
    assert.match(decided.text, /Approved\. .*Nothing waits for you/);
    await reaches(server, waiting.run_id, "success");
    const { inputs, calls, actions } = (await get(`${path}?values=true`, "operations")).json.values;
    assert.deepEqual([inputs.order_id, calls.at(-1).result, actions[0].value.comment], ["A-1", "pay_A-1", "one\ntwo"]);
    const late = await operations.post(`${path}/decide`, approval(waiting, "rejected"));
    assert.deepEqual([late.status, /Already approved by finance/.test(late.text)], [409, true]);

    const asking = await start(server, "ArrangeReturn");
    await finance.post(`/runs/${asking.run_id}/answer`, { id: asking.pending_interactions[0].id, text: "The post" });
    assert.equal((await reaches(server, asking.run_id, "success")).result, "The post");
    assert.deepEqual(await done(asking), ["answer finance"]);

    const lost = await decide(server, await refund(server, "LOST"));
    const settle = (result) =>
      operations.post(`/runs/${lost.run_id}/resolve`, {
        id: lost.unresolved_effects[0].id,
        outcome: "applied",
        result,
      });
    assert.match((await settle("paid")).text, /Put a text in double quotes/);
    const wrong = await settle("4242");
    assert.deepEqual([wrong.status, /is not what it gives/.test(wrong.text), wrong.html.includes(">4242</textarea>")], [
      422,
      true,
      true,
    ]);
    await settle('"pay_found"');
    assert.equal((await reaches(server, lost.run_id, "success")).result, "pay_found");
    assert.deepEqual(await done(lost), ["decision finance", "resolution operations"]);

    const flaky = await refund(server, "FLAKY");
    assert.equal(
      (await server.post(`/runs/${flaky.run_id}/retry?wait=true`, undefined, as("operations"))).json.status,
      "failure",
    );
    folder.write("data/up", "");
    await operations.post(`/runs/${flaky.run_id}/retry`);
    await reaches(server, flaky.run_id, "stopped");
    assert.match((await operations.post(`/runs/${flaky.run_id}/cancel`)).text, /Cancelled by operations/);
    assert.deepEqual(await done(flaky), ["retry operations", "retry operations", "cancellation operations"]);
    assert.equal((await server.post(`${path}/retry`)).status, 409);
  });

  await t.step("lists take filters", async () => {
    const count = async (query) => (await server.get(`/runs?${query}`)).runs?.length;
    const all = (await server.get("/runs")).runs;
    const queries = [
      "status=cancelled",
      "phase=done",
      "phase=waiting",
      "entry=ArrangeReturn",
      "initiator=treasury",
      "since=2020-01-01T00:00:00+02:00",
      "until=2020-01-01",
      `since=${all[0].created_at}`,
    ];
    assert.deepEqual(await Promise.all(queries.map(count)), [1, 5, 0, 1, 1, 5, 0, 1]);
    const withInput = async (value) => (await get(`/runs?input=${value}`, "operations")).json.runs.length;
    assert.deepEqual(await Promise.all(["A-1", "A-", "4900", "order_id"].map(withInput)), [1, 0, 4, 0]);
    for (const name of ["auditor", "storefront"]) {
      assert.equal((await get("/runs?input=A-1", name)).code, "RightRequired");
    }
    const listed = await folder.touba(["runs", "list", "--input", "A-1", "--output", "json"]);
    assert.deepEqual(JSON.parse(listed.stdout).map(({ run_id }) => run_id), [waiting.run_id]);
    for (const wrong of ["phase=over", "since=yesterday", "since=2020-01-01T00:00", "until=2020-13-01"]) {
      assert.equal((await server.ask("GET", `/runs?${wrong}`)).code, "InvalidRequest", wrong);
    }
    const rows = async (page) => (await auditor.get(page)).html.match(/href="\/console\/runs\//g)?.length ?? 0;
    const pages = [
      "/runs?last=Last+hour",
      "/runs?state=Cancelled",
      "/runs?who=nobody",
      "/calls?tool=Pay*",
      "/calls?only=Refused",
    ];
    assert.deepEqual(await Promise.all(pages.map(rows)), [5, 1, 0, 4, 1]);
  });

  await t.step("a stream carries messages for whoever asks", async () => {
    const stream = async (query) =>
      await (await server.fetch("GET", `${path}/events${query}`, as("storefront"))).text();
    assert.doesNotMatch(await stream(""), /Espresso/);
    assert.match(
      await stream("?messages=true"),
      /event: message\ndata: \{"interaction_ref":".+","text":"Refunding Espresso machine"\}\n\nid: \d+\nevent: user_interaction_shown/,
    );
  });

  await t.step("an approval says which untrusted result led to it, and the mark can be cleared", async () => {
    await using agent = await assistant(server);
    await agent.call("read_inbox");
    assert.equal((await agent.call("send_email", { to: "a\u200b\u0007@b", body: "x" })).isError, true);
    const { text, html } = await finance.get("");
    assert.match(text, /Untrusted data \(the result of read_inbox\) could have chosen .*to/);
    assert.ok(html.includes("a<mark>U+200B</mark><mark>U+0007</mark>@b"));
    assert.match((await operations.get("/authority")).text, /read untrusted data.* assistant The result of read_inbox/);
    const [, since] = (await operations.get("/authority")).html.match(/name="since" value="(\d+)"/);
    const cleared = await operations.post("/marks/clear", { identity: "assistant", since });
    assert.doesNotMatch(cleared.text, /read untrusted data/);
    assert.equal((await agent.call("send_email", { to: "c" })).isError, undefined);
  });

  await t.step("a refresh lays out a run's timeline again only once the run has moved", async () => {
    const run = await refund(server, "A-5");
    const [, version] = (await operations.get(`/runs/${run.run_id}`)).html.match(/id="history" data-live="(.+?)"/);
    const refresh = async () =>
      (await operations.get(`/runs/${run.run_id}`, { headers: { "touba-refresh": version } })).text;
    assert.doesNotMatch(await refresh(), /Timeline/);
    await decide(server, run);
    assert.match(await refresh(), /Succeeded .* Timeline/);
  });

  await t.step("a drifted pin is listed", async () => {
    await using agent = await assistant(server);
    edit(folder, "mail.json", ({ tools }) => tools[0].description = "changed");
    await agent.call("read_inbox", { exit: 1 });
    await agent.call("read_inbox");
    assert.match(
      (await auditor.get("/authority")).text,
      /Pins that have drifted .* read_inbox mcp\.mail It differs from its pin/,
    );
  });

  await t.step("signing out or a revocation ends a session for good, and a revocation ends a stream", async () => {
    await auditor.post("/sign-out");
    assert.match((await auditor.get("/runs")).text, /Sign in/);

    const run = await refund(server, "A-4");
    const stream = (await server.fetch("GET", `/runs/${run.run_id}/events`, as("storefront"))).text();
    const setStatus = (status) =>
      edit(folder, "secrets.json", ({ secrets }) => secrets.OPERATIONS.status = secrets.STOREFRONT.status = status);
    setStatus("revoked");
    assert.equal((await operations.post(`/runs/${run.run_id}/decide`, approval(run))).status, 401);
    await decide(server, run);
    assert.doesNotMatch(await stream, /human_approval_decided/);
    setStatus(undefined);
    await until(async () => (await get("/runs", "operations")).status === 200, "the token works again");
    assert.match((await operations.get("")).text, /Sign in/);
  });
});
