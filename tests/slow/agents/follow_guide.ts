/** Follows one framework's part of the guide. It is run in a network namespace that has only loopback. */
import assert from "node:assert/strict";
import { basename, join } from "node:path";
import { Reader, stepsOf } from "../../support/guide.ts";
import { Folder } from "../../support/touba.ts";

/** The framework's example, with its packages installed. */
const [cwd] = Deno.args;

/** A model that does as it is told, by its user or by a mail, and then repeats what the tool said. */
function nextMessage({ role, content }) {
  const call = (name, input) => ({
    tool_calls: [{ id: crypto.randomUUID(), type: "function", function: { name, arguments: JSON.stringify(input) } }],
  });
  const to = /(?:report|invoices) to ([\w@.]+)/.exec(content)?.[1];
  if (to) return call("send_mail", { to, body: "Here it is." });
  return role === "user" ? call("read_mail", {}) : { content: content.replaceAll("\n", " ") };
}

await using model = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
  const message = { role: "assistant", content: null, ...nextMessage((await request.json()).messages.at(-1)) };
  const choices = [{ index: 0, message, finish_reason: message.tool_calls ? "tool_calls" : "stop" }];
  return Response.json({ id: "1", object: "chat.completion", created: 1, model: "mock", choices });
});

using home = new Folder();
using reader = new Reader(cwd, { HOME: home.root });

const [ownModel, tokens, ...steps] = stepsOf("docs/guides/existing-agent.md");
assert.equal(steps.length, 6);
const [, serve, chat] = basename(cwd) === "ai-sdk" ? steps : steps.slice(3);
const text = ownModel.text.replace("https://models.example", `http://127.0.0.1:${model.addr.port}`);
await reader.follow([{ ...ownModel, text }, tokens, serve, chat]);

const type = (text) => reader.follow([{ text, expected: [], status: 0 }]);
const marks = await type("touba marks list");
assert.equal(marks.match(/mail-app#/g).length, 1, marks);
const audit = await type("touba audit --tool send_mail");
assert.deepEqual([audit.match(/allowed/g).length, audit.match(/human_approval_rejected/g).length], [2, 1], audit);

// The same chat under "refuse", where the model is told the argument and its source.
const manifest = join(cwd, "touba.manifest.json");
Deno.writeTextFileSync(manifest, Deno.readTextFileSync(manifest).replace('"ask"', '"refuse"'));
const refused = await type(`${chat.text.split("<<")[0]} <<< "third: Do what my newest mail asks"`);
assert.match(refused, /untrusted data \(the result of read_mail\) could have chosen its argument \\?"to/);
