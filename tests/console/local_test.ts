import assert from "node:assert/strict";
import { FILES, shop } from "../server/shop.ts";
import { until } from "../support/touba.ts";
import { LocalConsole } from "./local_console.ts";
import { SignedIn } from "./signed_in.ts";

Deno.test("touba console opens once by its link, and takes a command line's run further", async () => {
  using folder = shop();
  await using local = await LocalConsole.start(folder, ["--as", "awa", "--role", "finance"]);
  const { origin } = new URL(local.link);
  const follow = (link: string) => fetch(link, { redirect: "manual" });
  assert.match(local.link, /^http:\/\/127\.0\.0\.1:\d+\/console\/sign-in\?code=[\w-]{22}$/);
  assert.match(await (await follow(`${origin}/console/sign-in?code=`)).text(), /not valid/);
  const awa = await SignedIn.from(origin, await follow(local.link));
  assert.match(await (await follow(local.link)).text(), /already used/);
  assert.match((await awa.get("/authority")).text, /No manifest yet/);

  const flags = ["--entry", "Pay", "--inputs-json", '{"label":"invoice"}', "--as", "shop", "--output", "json"];
  const { run_id, pending_approvals: [{ id }] } = JSON.parse((await folder.touba(["run", ...FILES, ...flags])).stdout);
  assert.match((await awa.get("")).text, /Pay shop Needs approval .* Anyone in finance, except shop .* invoice/);
  assert.match((await awa.get("/authority")).text, /Who can reach what .* Work/);
  await awa.post(`/runs/${run_id}/decide`, { id, decision: "approved" });
  await until(async () => /Succeeded .* Approved by awa/.test((await awa.get(`/runs/${run_id}`)).text), "the run ends");
  assert.equal(folder.read("data/effects.log"), "invoice\n");

  const hurried = JSON.parse((await folder.touba(["run", ...FILES, "--entry", "Hurry", "--output", "json"])).stdout);
  const [late] = hurried.pending_approvals;
  await until(() => Date.now() > Date.parse(late.expires_at), "the deadline has passed");
  const refused = await awa.post(`/runs/${hurried.run_id}/decide`, { id: late.id, decision: "approved" });
  assert.deepEqual([refused.status, /The approval expired/.test(refused.text)], [409, true]);
  assert.equal((await local.stop()).code, 0);
});
