import assert from "node:assert/strict";
import { EventStream } from "../../src/platform/http/event_stream.ts";

const EVENT = { event: "message", data: { text: "a\nb" } };

/** Serves one stream on loopback, and gives it with the client's response. */
async function connect(options = {}) {
  const stream = new EventStream(options);
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => stream.response);
  const response = await fetch(`http://127.0.0.1:${server.addr.port}`);
  return { stream, response, [Symbol.asyncDispose]: () => server.shutdown() };
}

Deno.test("an event counts as sent when an open connection takes it, even if the stream is closed first", async () => {
  await using open = await connect({ retryMs: 5 });
  const sent = open.stream.send({ id: 0, ...EVENT });
  open.stream.close();
  assert.equal(await open.response.text(), 'retry: 5\n\nid: 0\nevent: message\ndata: {"text":"a\\nb"}\n\n');
  assert.deepEqual([await sent, await open.stream.send(EVENT)], [true, false]);
});

Deno.test("an event does not count as sent once the client has left", async () => {
  const gone = Promise.withResolvers();
  await using open = await connect({ onGone: gone.resolve });
  await open.response.body.cancel();
  await gone.promise;
  assert.equal(await open.stream.send(EVENT), false);
});

Deno.test("an event that still waits when the client leaves does not count as sent", async () => {
  const stream = new EventStream();
  assert.equal(stream.isBehind, false);
  const sent = stream.send({ event: "message", data: "x".repeat(1 << 20) });
  assert.equal(stream.isBehind, true);
  stream.close();
  await stream.response.body.cancel();
  assert.equal(await sent, false);
});

Deno.test("a quiet stream is kept alive until its reader loses access", async () => {
  let checks = 0;
  await using open = await connect({ keepAliveMs: 1, checkAccess: () => assert.ok(++checks <= 2) });
  assert.equal(await open.response.text(), ": keep-alive\n\n".repeat(3));
});
