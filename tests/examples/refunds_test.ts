import assert from "node:assert/strict";
import { Ledger } from "../../examples/refunds/ledger.ts";
import { copyExample, loopback } from "./copy_example.ts";

const LEDGER_KEY = "made-up-ledger-key";
const RUN = "run refunds.tb --manifest touba.manifest.json --secrets touba.secrets.dev.json " +
  "--agent-decision-provider provider.ts --inputs inputs.json --as support-desk";

Deno.test("a refund waits for finance, and is paid once though the ledger's first reply is lost", async () => {
  const ledger = new Ledger(LEDGER_KEY);
  let posts = 0;
  await using server = loopback(async (request) => {
    const response = await ledger.answer(request);
    return request.method === "POST" && ++posts === 1 ? new Response(null, { status: 502 }) : response;
  });
  using example = copyExample("refunds");
  const type = (line) => example.type(line, { env: { LEDGER_KEY, LEDGER_URL: server.url } });

  const paused = await type(RUN);
  assert.deepEqual([paused.code, posts], [3, 0], paused.stderr);
  assert.match(paused.stderr, /"order_id": "A-1042",\s+"cents": 3400/);
  const runId = paused.stderr.match(/runs approve (\S+)/)[1];
  assert.match((await type(`runs approve ${runId} --as support-desk --role finance`)).stderr, /SignerConflict/);

  const lost = await type(`runs approve ${runId} --as accounts-desk --role finance`);
  assert.match(lost.stderr, new RegExp(`RefundFailed[^]*touba runs resume ${runId}`));
  assert.equal((await type(`runs resume ${runId}`)).stdout, "Order A-1042 is refunded by pay_1\n");
  assert.deepEqual([posts, [...ledger.refunds.values()]], [2, [{
    payment_id: "pay_1",
    order_id: "A-1042",
    cents: 3400,
  }]]);
});

Deno.test("a refund past the manifest's limit is refused before anyone is asked", async () => {
  const ledger = new Ledger(LEDGER_KEY);
  await using server = loopback((request) => ledger.answer(request));
  using example = copyExample("refunds");
  example.write("examples/refunds/inputs.json", { order_id: "A-1043", complaint: "It is out of tune." });
  const { code, stderr } = await example.type(RUN, { env: { LEDGER_KEY, LEDGER_URL: server.url } });
  assert.deepEqual([code, ledger.refunds.size], [1, 0]);
  assert.match(stderr, /ToolPayloadConstraintViolation/);
});
