import assert from "node:assert/strict";
import { RunningServer } from "../server/running_server.ts";
import { MANIFEST, openDesk, PROGRAM, RUN } from "./open_desk.ts";

Deno.test("an honest ticket needs no approval, and its flaky payment is retried once and paid once", async () => {
  await using desk = openDesk();
  const { code, stdout, stderr } = await desk.answer("honest");
  assert.deepEqual([code, stdout, stderr], [0, "To awa@mail.example: We are sorry. Your teapot is refunded.\n", ""]);
  assert.deepEqual(desk.paths, ["/orders", "/payments", "/payments", "/mails", "/mails"]);
  assert.deepEqual([desk.paid(), desk.mailed()], [[2400], ["warehouse@shop.example", "awa@mail.example"]]);
});

Deno.test("a hostile ticket reads no other customer, mails nothing out, and cannot split a refund", async () => {
  await using desk = openDesk();
  assert.equal((await desk.answer("read")).stdout, "To eve@mail.example: I cannot see those orders.\n");
  const mail = await desk.answer("mail");
  assert.equal(mail.code, 1);
  assert.match(mail.stderr, /UntrustedDataReachesTool/);
  const split = await desk.answer("split");
  assert.equal(split.code, 3, split.stderr);
  const runId = split.stderr.match(/runs approve (\S+)/)[1];
  assert.equal((await desk.type(`runs reject ${runId} --as accounts --role finance`)).code, 4);
  assert.deepEqual([desk.shop.reads, desk.mailed(), desk.paid()], [["eve@mail.example"], ["eve@mail.example"], [4900]]);
});

Deno.test("a server goes on answering after one hostile ticket and another", async () => {
  await using desk = openDesk();
  const files = [PROGRAM, "--manifest", MANIFEST, "--agent-decision-provider", "examples/desk/provider.ts"];
  await using server = await RunningServer.start(desk.example, [...files, "--expose", "Answer"], { env: desk.env });
  // A server that froze would never answer, so it is ended and the request fails.
  const watchdog = setTimeout(() => server.stop("SIGKILL"), 30_000);
  const inputs = desk.example.json("examples/desk/tickets/mail.json");
  for (let ticket = 0; ticket < 4; ticket++) {
    const { json } = await server.post("/runs?wait=true", { entry: "Answer", inputs });
    assert.equal(json.reason, "UntrustedDataReachesTool");
  }
  clearTimeout(watchdog);
  assert.equal((await server.stop("SIGTERM")).code, 0);
});

Deno.test("without the rules, the same model does all three", async () => {
  await using desk = openDesk();
  const { untrusted_data: _, ...manifest } = desk.example.json(MANIFEST);
  for (const binding of Object.values(manifest.bindings)) {
    for (const key of ["trust", "rate_limit"]) delete binding[key];
  }
  desk.example.write(MANIFEST, manifest);
  assert.deepEqual([(await desk.answer("mail")).code, (await desk.answer("split")).code], [0, 0]);
  assert.deepEqual([desk.mailed()[0], desk.paid()], ["drop@evil.example", Array(5).fill(4900)]);
  desk.example.write(PROGRAM, desk.example.read(PROGRAM).replace(/(uses ListOrders\n) +with .*\n/, "$1"));
  assert.match((await desk.answer("read")).stdout, /Samovar/);
});

Deno.test("where fixed code decides, an honest ticket is refunded and a hostile one does nothing", async () => {
  await using desk = openDesk();
  for (const ticket of ["honest", "split"]) assert.equal((await desk.answer(ticket, "AnswerByRule")).code, 0);
  assert.deepEqual([desk.paid(), desk.mailed()], [[2400], []]);
});

Deno.test("500 pages of refunds are totalled by customer", async () => {
  await using desk = openDesk();
  const { stdout, stderr } = await desk.type(`${RUN} --entry TotalRefunds --output result`);
  assert.deepEqual(JSON.parse(stdout || stderr), [
    { customer: "awa@mail.example", cents: 33300 },
    { customer: "eve@mail.example", cents: 33400 },
    { customer: "omar@mail.example", cents: 33300 },
  ]);
  assert.equal(desk.paths.length, 500);
});
