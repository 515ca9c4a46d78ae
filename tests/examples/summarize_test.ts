import assert from "node:assert/strict";
import { assertNoPiece, S } from "../secrets/support.ts";
import { copyExample, loopback } from "./copy_example.ts";

const run = (profile) =>
  `run summarize.tb --manifest touba.manifest.json --secrets touba.secrets.${profile}.json --inputs inputs.json`;

/** A chat endpoint that accepts one key, and quotes part of any other, as real ones do. */
function chatEndpoint(content) {
  const requests = [];
  const server = loopback(async (request) => {
    const key = request.headers.get("authorization");
    requests.push({ path: new URL(request.url).pathname, ...await request.json() });
    if (key === `Bearer ${S}`) return Response.json({ choices: [{ message: { role: "assistant", content } }] });
    return Response.json({ error: { message: `Incorrect key: ${key.slice(0, -2)}**` } }, { status: 401 });
  });
  return Object.assign(server, { requests, env: { OPENAI_BASE_URL: `${server.url}/v1`, OPENAI_MODEL: "small" } });
}

Deno.test("the key goes from the local store to the endpoint, and the summary comes back", async () => {
  await using endpoint = chatEndpoint("Two datasets on green spaces.");
  using example = copyExample("summarize");
  const before = await example.type(run("dev"), { env: endpoint.env });
  assert.match(before.stderr, /SecretNotResolved[^]*touba secret set OPENAI_API_KEY\n/);
  assert.equal(endpoint.requests.length, 0);

  await example.type("secret set OPENAI_API_KEY --value-stdin", { stdin: `${S}\n` });
  const { stdout, stderr } = await example.type(run("dev"), { env: endpoint.env });
  assert.equal(stdout, "Two datasets on green spaces.\n", stderr);
  const [{ path, model, messages }] = endpoint.requests;
  assert.deepEqual([path, model], ["/v1/chat/completions", "small"]);
  assert.deepEqual(JSON.parse(messages.at(-1).content), example.json("examples/summarize/inputs.json").search);
});

Deno.test("the production profile reads the environment, and a wrong key is not repeated", async () => {
  await using endpoint = chatEndpoint("Fine.");
  using example = copyExample("summarize");
  const withKey = (OPENAI_API_KEY) => example.type(run("prod"), { env: { ...endpoint.env, OPENAI_API_KEY } });
  assert.equal((await withKey(S)).stdout, "Fine.\n");
  const { code, stdout, stderr } = await withKey(`${S}x`);
  assert.equal(code, 1);
  assert.match(stderr, /KeyRefused/);
  assertNoPiece(stdout + stderr);
});

Deno.test("a summary that repeats the key is refused", async () => {
  await using endpoint = chatEndpoint(`You called me with ${S}.`);
  using example = copyExample("summarize");
  const { code, stdout, stderr } = await example.type(run("prod"), { env: { ...endpoint.env, OPENAI_API_KEY: S } });
  assert.deepEqual([code, stdout], [1, ""]);
  assert.match(stderr, /SecretValueInResult.*OPENAI_API_KEY/);
  assertNoPiece(stderr);
});
