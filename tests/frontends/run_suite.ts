/** What a run does, whichever front end drives it. */
import assert from "node:assert/strict";
import { Shop } from "../journal/shop.ts";
import type { OpenFrontEnd, Seen } from "./driver.ts";

const standing = ({ status, phase, refused }: Seen) => refused ?? `${status} ${phase}`;

/**
 * `endsForGood` is Restate's one difference. It keeps nothing of a workflow that has returned but its result, so such a
 * run is `done`, and no verb changes it.
 */
export function runSuite(name: string, open: OpenFrontEnd, { endsForGood = false } = {}) {
  Deno.test(`a run's life, through ${name}`, async (t) => {
    using shop = new Shop();
    await using runs = await open(shop);
    const calls = (item: string) => shop.calls().filter((call) => call.item === item);

    await t.step("a run that succeeds or fails is done, and wrong inputs start none", async () => {
      const succeeded = await runs.start("PayOne", { item: "a" });
      assert.deepEqual([standing(succeeded), succeeded.result], ["success done", "did a"]);
      const failed = await runs.start("LookOne", { item: "fail" });
      assert.deepEqual([standing(failed), failed.reason], ["failure done", "ToolHandlerReportedError"]);
      assert.equal(standing(await runs.start("PayOne", { item: 7 })), "EntryInputSchemaInvalid");
      assert.equal(standing(await runs.cancel(succeeded.run_id)), endsForGood ? "success done" : "RunAlreadyFinished");
    });

    await t.step("a question waits, and takes one answer", async () => {
      const { run_id, pending_interactions: [{ id }], ...paused } = await runs.start("Greet", {});
      assert.equal(standing(paused), "stopped waiting");
      assert.equal((await runs.answer(run_id, { id, text: "Awa" })).result, "hello Awa");
      assert.equal(standing(await runs.answer(run_id, { id, text: "Awa" })), "RunNotWaiting");
    });

    await t.step("a refused signer leaves a run waiting, and a cancellation ends it for good", async () => {
      const { run_id, pending_approvals: [{ id }] } = await runs.start("Signed", { item: "b" });
      assert.equal(standing(await runs.answer(run_id, { id, decision: "approved" })), "HumanApprovalRoleRequired");
      assert.equal(standing((await runs.list())[0]), "stopped waiting");
      assert.equal(standing(await runs.cancel(run_id)), "cancelled done");
      assert.equal(standing(await runs.cancel(run_id)), "cancelled done");
      await runs.resume(run_id);
      assert.deepEqual([standing((await runs.list())[0]), calls("b")], ["cancelled done", []]);
    });

    await t.step("a write of unknown outcome is unresolved, and is not made again", async () => {
      const { run_id, unresolved_effects: [{ id }], ...failed } = await runs.start("PayOne", { item: "die" });
      assert.equal(standing(failed), "failure unresolved");
      const resolve = (result: unknown) => runs.resolve(run_id, { id, outcome: "applied", result });
      assert.equal(standing(await resolve(7)), "ToolOutputSchemaInvalid");
      assert.deepEqual([(await resolve("found")).result, calls("die").length], ["found", 1]);
    });

    await t.step("an idempotent write of unknown outcome is resumable, as the same effect", async () => {
      const failed = await runs.start("UpsertOne", { item: "die-once" });
      // Restate has no resume, so an operator has the call sent again.
      const again = { id: failed.unresolved_effects?.[0]?.id, outcome: "not_applied" };
      const resumed = await (endsForGood ? runs.resolve(failed.run_id, again) : runs.resume(failed.run_id));
      const effects = calls("die-once").map(({ effect_id }) => effect_id);
      assert.deepEqual(
        [standing(failed), standing(resumed), effects],
        [endsForGood ? "failure unresolved" : "failure resumable", "success done", [effects[0], effects[0]]],
      );
    });

    await t.step("cancelling a running run names the write that is now unknown", async () => {
      shop.hold("held");
      const running = runs.start("PayOne", { item: "held" });
      await shop.reached("held");
      const [{ run_id, phase }] = await runs.list();
      assert.equal(phase, "running");
      for (const cancelled of [await runs.cancel(run_id), await running]) {
        assert.equal(standing(cancelled), endsForGood ? "cancelled done" : "cancelled unresolved");
        assert.deepEqual(cancelled.unresolved_effects.map((effect) => effect.arguments), [{ item: "held" }]);
      }
    });
  });
}
