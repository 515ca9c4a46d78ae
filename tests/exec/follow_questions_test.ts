import assert from "node:assert/strict";
import { followQuestions } from "../../src/frontends/cli/exec/questions.ts";

Deno.test("a client's question is seen behind any number that other conversations left open", async () => {
  const open = Array.from({ length: 2500 }, (_, index) => ({ seq: index + 1, run_id: index < 2499 ? "old" : "ours" }));
  const records = {
    changes: () => [undefined],
    questions: ({ after = 0, limit }) => open.filter(({ seq }) => seq > after).slice(0, limit),
    get: (run_id) => ({ spec: { conversation: run_id } }),
  };
  const seen = [];
  await followQuestions({ records }, "ours", new AbortController().signal, (questions) => seen.push(...questions));
  assert.deepEqual(seen, [open.at(-1)]);
});
