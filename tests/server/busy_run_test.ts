import assert from "node:assert/strict";
import { FILE_FLAGS, Shop } from "../journal/shop.ts";
import { RunningServer } from "./running_server.ts";

Deno.test("a second approval is recorded once, however long the first keeps its run busy", async () => {
  using shop = new Shop();
  shop.rebind("Pay", { approval_policy: {} });
  await using server = await RunningServer.start(shop, [...FILE_FLAGS, "--expose", "Orders"]);
  const { json: run } = await server.post("/runs?wait=true", { entry: "Orders", inputs: { items: ["a", "b"] } });
  const decide = (item, query = "") => {
    const { id } = run.pending_approvals.find(({ context }) => context.item === item);
    return server.post(`/runs/${run.run_id}/decisions${query}`, { id, decision: "approved" });
  };

  shop.hold("a");
  assert.equal((await decide("a")).status, 202);
  await shop.reached("a");
  assert.equal((await decide("a")).code, "RunNotWaiting");
  const second = decide("b", "?wait=true");
  // This outlasts the wait for a question that is not open.
  await new Promise((wake) => setTimeout(wake, 3000));
  shop.release("a");
  assert.deepEqual([(await second).json.status, shop.items("Pay")], ["success", ["a", "b"]]);
});
