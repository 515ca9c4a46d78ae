import assert from "node:assert/strict";
import { gatewayFolder, scripted } from "../mcp/gateway.ts";
import { until } from "../support/touba.ts";
import { connect, serveTeam, TOKENS } from "./team.ts";

Deno.test("a call whose approval expires after its gateway has gone does not stay waiting", async () => {
  const tools = { "*": { approval_policy: { timeout_ms: 2000 } } };
  using folder = gatewayFolder({ s: scripted("s", { tools }) }, { s: { tools: ["write"] } });
  await folder.mustPin();
  const team = { ANA: { name: "ana" } };
  {
    await using touba = await folder.serve({}, ["--approval-wait-ms", "0"]);
    await using server = await serveTeam(folder, team);
    await using ana = await connect(server, TOKENS.ANA);
    await Promise.all([touba.call("write", {}), ana.call("write", {})]);
  }
  await using _next = await serveTeam(folder, team);
  await until(async () => {
    await folder.touba(["runs", "wake"]);
    return (await folder.audit()).every(({ verdict }) => verdict !== "waiting");
  }, "both calls have ended");
  assert.deepEqual((await folder.audit()).map(({ code }) => code), Array(2).fill("human_approval_expired"));
});
