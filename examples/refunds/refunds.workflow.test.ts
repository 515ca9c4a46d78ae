import { assert, startWorkflow, test, type WorkflowRun } from "@touba/sdk/testing";
import model from "./provider.ts";

function complain(paid_cents: number): Promise<WorkflowRun> {
  return startWorkflow({
    program: new URL("refunds.tb", import.meta.url),
    manifest: new URL("touba.manifest.json", import.meta.url),
    inputs: { order_id: "A-1", complaint: "It arrived broken." },
    initiator: "support-desk",
    model,
    tools: {
      FindOrder: ({ request: id }) => ({ id, item: "Teapot", paid_cents, account: "ACC-1" }),
      PayRefund: () => ({ payment_id: "pay_1" }),
      BookRefund: () => null,
      ReversePayment: () => null,
    },
  });
}

const payments = (run: WorkflowRun) => run.calls.filter(({ tool }) => tool === "PayRefund");

test("a refund is paid once someone else in finance approves", async () => {
  const run = await complain(3400);
  assert.deepEqual(run.approvals[0]?.context, { order_id: "A-1", account: "ACC-1", cents: 3400 });
  await assert.rejects(run.approve({ as: "support-desk", role: "finance" }), { code: "HumanApprovalSignerConflict" });
  assert.deepEqual(payments(run), []);

  await run.approve({ as: "accounts-desk", role: "finance" });
  assert.deepEqual(run.result, { payment_id: "pay_1" });
  assert.equal(payments(run).length, 1);
});

test("an approval expires after a day, and nothing is paid", async () => {
  const run = await complain(3400);
  await run.advance({ hours: 23, minutes: 59 });
  assert.equal(run.phase, "waiting");
  await run.advance({ minutes: 1 });
  assert.equal(run.reason, "human_approval_expired");
  assert.deepEqual(payments(run), []);
});

test("a refund past the manifest's limit is refused before anyone is asked", async () => {
  const run = await complain(50_001);
  assert.equal(run.reason, "ToolPayloadConstraintViolation");
  assert.deepEqual(payments(run), []);
});
