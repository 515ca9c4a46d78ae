import { createScriptedDecisionProvider } from "@touba/sdk/testing";

// A script stands in for a model, so that the example needs no account.
export default createScriptedDecisionProvider([
  ({ inputs }) => ({ target_ref: "tool:examples.refunds/FindOrder", arguments: { order_id: inputs.order_id } }),
  ({ observations: [found] }) => {
    const order = found?.value as { id: string; paid_cents: number };
    return {
      target_ref: "skill:examples.refunds/Refund",
      arguments: { order_id: order.id, cents: order.paid_cents },
    };
  },
  ({ observations }) => ({ action: "answer_directly", result: observations.at(-1)?.value }),
]);
