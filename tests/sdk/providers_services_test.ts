/** What real services put in their replies and want back, each as its documentation or its users describe it. */
import assert from "node:assert/strict";
import { createOllamaDecisionProvider, createOpenAiDecisionProvider } from "../../sdk/providers.ts";
import { calling, completion, modelServer } from "./providers_server.ts";

const FIND = "tool:shop/Find";
const TEXT = { type: "string" };
const closed = (properties, required = Object.keys(properties)) => (
  { type: "object", properties, required, additionalProperties: false }
);
const REQUEST = {
  mode: "capabilities",
  run_id: "r",
  agent_name: "Clerk",
  responsibility: "Answer about orders.",
  agent_signature: { output_schema: TEXT },
  inputs: {},
  capabilities: [{ target_ref: FIND, description: "Finds.", input_schema: closed({ id: TEXT }) }],
  observations: [],
  recovery: true,
};
const CONTEXT = { signal: new AbortController().signal, secrets: { OPENAI_API_KEY: "tb_test_7Qx9Lm2Vw4" } };

const connect = ({ baseUrl }, options = {}) => createOpenAiDecisionProvider({ model: "m", baseUrl, ...options });
const ask = (server, request = {}, options = {}) => connect(server, options)({ ...REQUEST, ...request }, CONTEXT);
const find = (id, more = {}) => ({
  id,
  type: "function",
  function: { name: "Find", arguments: '{"id":"A"}' },
  ...more,
});
const done = () => calling(["give_result", { result: "done" }]);
const failing = (status, body, headers = {}) => Response.json(body, { status, headers });
const routed = (native_finish_reason, finish_reason = "stop") =>
  Response.json({ choices: [{ finish_reason, native_finish_reason, message: { content: "It is at" } }] });
const counting = async (reply, usage) => Response.json({ ...await reply.json(), usage });

/** The messages that follow the inputs in the request after `reply`, with the state as a journal gives it back. */
async function historyAfter(reply, error?) {
  await using server = modelServer(reply, done());
  const { target_ref = "reply:agent:shop/Clerk", arguments: given = {}, state } = await ask(server);
  const observation = { step_index: 0, target_ref, arguments: given, value: 1, error, state };
  await ask(server, { observations: JSON.parse(JSON.stringify([observation])) });
  return server.requests[1].body.messages.slice(2);
}

Deno.test("what a service adds to a reply goes back with it", async () => {
  const signed = { extra_content: { google: { thought_signature: "c2ln" } } };
  const chunks = [{ type: "thinking", thinking: [{ type: "text", text: "hm" }] }, { type: "text", text: "Looking." }];
  const messages = [
    { tool_calls: [find("function-call-1", signed)] },
    { reasoning_content: "hm", content: "Looking.", tool_calls: [find("call_00_x")] },
    { reasoning_content: "", tool_calls: [find("call_00_x")] },
    { content: chunks, tool_calls: [find("D681PevKs")] },
    { reasoning: "hm", reasoning_details: [{ type: "reasoning.encrypted", data: "x" }], tool_calls: [find("t1")] },
  ];
  for (const message of messages) {
    assert.deepEqual(await historyAfter(completion({ annotations: [], ...message })), [
      { role: "assistant", content: null, ...message },
      { role: "tool", tool_call_id: message.tool_calls[0].id, content: "1" },
    ]);
  }

  const first = { id: "a", function: { name: "give_result", arguments: "{}" }, ...signed };
  const [{ tool_calls }] = await historyAfter(completion({ tool_calls: [first, find("")] }));
  assert.deepEqual(tool_calls, [find("call00000", signed)]);
});

Deno.test("a mistake goes back in a form that a strict service takes", async () => {
  const unusable = { code: "AgentDecisionProviderUnavailable", message: "no good" };
  const unknown = { code: "AgentCapabilityNotAllowed", message: "chose something undeclared" };
  const offered = "Call one of: Find, request_human_review, give_result, cannot_complete.";

  const [call, answer] = await historyAfter(calling(["find a parcel!", { id: 1 }]), unknown);
  assert.deepEqual(call.tool_calls[0].function, { name: "find_a_parcel_", arguments: '{"id":1}' });
  assert.equal(answer.content, `Error: there is no such function\n${offered}`);
  const [broken] = await historyAfter(calling(["Find", '{"id": ']), unusable);
  assert.deepEqual(broken.tool_calls[0].function, { name: "Find", arguments: "{}" });
  assert.deepEqual(await historyAfter(completion({ content: "", reasoning_content: "hm" }), unusable), [
    { role: "assistant", content: "(no reply)", reasoning_content: "hm" },
    { role: "user", content: `Error: no good\n${offered}` },
  ]);
});

Deno.test("a call that is written as text is never an answer", async () => {
  const calls = [
    '{"name":"Find","arguments":{"id":"A"}}',
    '{"name": "find_parcel", "parameters": {"id": "A"}}',
    '```json\n[{"type":"function","function":{"name":"Find","arguments":"{\\"id\\":\\"A\\"}"}}]\n```',
    'I will look it up.\n{"tool": "Find", "id": "A"}',
    "{'name': 'functions.Find', 'arguments': {'id': 'A'",
    '{"name":"give_result","arguments":{"result":"x"}}',
    '<tool_call>\n{"name": "Lookup"}\n</tool_call>',
    '[TOOL_CALLS]Find[ARGS]{"id":"A"}',
    '<function=Find>{"id":"A"}</function>',
    "<｜tool▁calls▁begin｜>Find",
    '[Find(id="A")]',
    'Find {"id":"A"}',
    '```tool_code\nprint(default_api.Find(id="A"))\n```',
    'I will look it up.\nFind({"id":"A"})',
    'Let me check.\n```python\nFind(id="A")\n```',
    'Sure! {"name":"find_parcel","arguments":{"id":"A"}}',
    '{"Find":{"id":"A"}}',
    'Action: Lookup\nAction Input: {"id":"A"}',
    '[find_order(id="A")]',
    "<Find><id>A</id></Find>",
    "<start_function_call>call:lookup{id:A}",
    '>>>Find\n{"id":"A"}',
    "Find()",
    "<think>I should call",
  ];
  const answers = ["Find the parcel at the desk.", '{"name": "Awa", "town": "Thiès"}', "I used Find (twice)."];
  await using server = modelServer(...[...calls, ...answers].map((content) => completion({ content })));
  for (const text of calls) assert.equal((await ask(server)).action, "unusable_reply", text);
  for (const text of answers) assert.equal((await ask(server)).result, text);
});

Deno.test("an answer is read past the model's thoughts, and may look like a call if its type does", async () => {
  const command = { name: "deploy", arguments: { to: "prod" } };
  await using server = modelServer(
    completion({ content: "<think>Perhaps Find(id).</think>\n\nIt has left." }),
    completion({ content: [{ type: "thinking", thinking: [] }, { type: "text", text: "It has left." }] }),
    completion({ content: JSON.stringify(command) }),
  );
  assert.equal((await ask(server)).result, "It has left.");
  assert.equal((await ask(server)).result, "It has left.");
  const output_schema = closed({ name: TEXT, arguments: closed({ to: TEXT }) });
  assert.deepEqual((await ask(server, { agent_signature: { output_schema } })).result, command);
});

Deno.test("a result that is not under its key is passed on whole, and not as no result", async () => {
  await using server = modelServer(calling(["give_result", { town: "Podor" }]), calling(["give_result", {}]));
  assert.deepEqual([(await ask(server)).result, (await ask(server)).result], [{ town: "Podor" }, null]);
});

Deno.test("words beside a call in an older form, or before a filter, are not the answer", async () => {
  await using server = modelServer(
    completion({ content: "Looking.", function_call: find("a").function }, "function_call"),
    completion({ content: "It is" }, "SAFETY"),
  );
  assert.deepEqual([(await ask(server)).target_ref, (await ask(server)).action], [FIND, "cannot_complete"]);
});

Deno.test("a reply that a service could not finish or parse is a mistake for the model to correct", async () => {
  const replies = [
    completion({ tool_calls: [find("a")] }, "model_length"),
    Response.json({ choices: [{ finish_reason: "stop", index: 0 }] }),
    completion({ content: "Let me look that up." }, "tool_calls"),
    completion({ content: "It is at" }, "MAX_TOKENS"),
    completion({ content: "It is at" }, "OTHER"),
    completion({ tool_calls: [find("a")] }, "schema_enforcement_failed"),
    ...["MAX_TOKENS", "max_output_tokens", "MALFORMED_FUNCTION_CALL", "OTHER", "pause_turn"].map((native) =>
      routed(native)
    ),
    calling(["give_result", '{"result":1e999}']),
    calling(["Find", `{"id":${"[".repeat(200)}${"]".repeat(200)}}`]),
    completion({}, "function_call_filter: MALFORMED_FUNCTION_CALL"),
    failing(500, { error: { message: "error parsing tool call: raw='{', err=unexpected end" } }),
    failing(400, { error: { code: "tool_use_failed", failed_generation: "<function=Find" } }),
  ];
  await using server = modelServer(...replies);
  for (const _ of replies) assert.equal((await ask(server)).action, "unusable_reply");
});

Deno.test("a lasting failure is named by its cause, however its service words it", async () => {
  const cases = [
    [/context is too long/, 400, { error: { code: "context_length_exceeded" } }],
    [/context is too long/, 400, { error: { message: "prompt is too long: 215000 tokens > 200000 maximum" } }],
    [/context is too long/, 400, { object: "error", message: "too large for model with 9 maximum context length" }],
    [/context is too long/, 400, [{ error: { code: 400, message: "The input token count (9) exceeds the maximum" } }]],
    [/context is too long/, 500, { error: { type: "exceed_context_size_error" } }],
    [/content filter/, 400, { error: { code: "content_filter", innererror: {} } }],
    [/content filter/, 400, { error: { message: "Content Exists Risk" } }],
    [/no choice in it/, 200, { choices: [], prompt_filter_results: [] }],
    [/quota is spent/, 402, { error: { message: "Insufficient Balance" } }],
    [/quota is spent/, 400, { error: { message: "Your credit balance is too low" } }],
    [/check the key/, 400, [{ error: { message: "Please pass a valid API key" } }]],
    [/200 with an error inside \(401\): check the key/, 200, { error: { code: 401, message: "No auth" } }],
    [/200 with an error inside \(model_retired\)$/, 200, { error: { code: "model_retired", message: "Gone" } }],
    [/200 with an error inside: the context/, 200, { choices: [{ error: "maximum context length", message: {} }] }],
    [/400: change what it names: reasoning_effort \(to be set to "none"\)$/, 400, {
      error: { message: "Function tools with reasoning_effort are not supported. Set reasoning_effort to 'none'." },
    }],
    [/names: --tool-call-parser$/, 400, { message: "needs --tool-call-parser; got sk-my_own-key and tb_test_7Qx" }],
    [/wait of 90 s/, 429, {}, { "retry-after-ms": "90000", "retry-after": "1" }],
    [/wait of 70 s/, 429, [{ error: { code: 429, details: [{ retryDelay: "70s" }] } }]],
  ];
  await using server = modelServer(...cases.map(([, ...reply]) => failing(...reply)));
  for (const [message] of cases) await assert.rejects(ask(server), { name: "ToubaProviderError", message });
  assert.equal(server.requests.length, cases.length);
});

Deno.test("a passing failure is tried again, after the wait that the service asks for", async () => {
  await using server = modelServer(
    failing(429, {}, { "retry-after-ms": "700", "retry-after": "3600" }),
    failing(200, { error: { code: 502, message: "Provider returned error" } }, { "retry-after-ms": "0" }),
    failing(529, { error: { type: "overloaded_error" } }, { "retry-after": "0" }),
    done(),
    failing(409, {}, { "retry-after": "0" }),
    completion({ content: "It" }, "insufficient_system_resource"),
    done(),
  );
  assert.equal((await ask(server, {}, { maxRetries: 3 })).result, "done");
  assert.ok(server.requests[1].at - server.requests[0].at >= 690);
  assert.equal((await ask(server)).result, "done");
});

Deno.test("a reply that breaks off under 200 is tried again, and so is what the service says to retry", async () => {
  const now = { "retry-after": "0" };
  await using server = modelServer(
    new Response("\n \n", { headers: now }),
    new Response('{"choices":[{"mess', { headers: now }),
    failing(424, {}, { ...now, "x-should-retry": "true" }),
    done(),
    new Response("<html>"),
  );
  assert.equal((await ask(server, {}, { maxRetries: 3 })).result, "done");
  await assert.rejects(ask(server), /check baseUrl/);
});

Deno.test("a router's reply is complete whatever its vendor calls a normal ending", async () => {
  const replies = [routed("completed"), routed("STOP"), routed("a_new_word"), routed(null), routed(null, "completed")];
  await using server = modelServer(...replies);
  for (const _ of replies) assert.equal((await ask(server)).result, "It is at");
});

Deno.test("a schema is strict where it can be, with every key required", async () => {
  const nullable = { anyOf: [closed({ note: { anyOf: [TEXT, { type: "null" }] } }, []), { type: "null" }] };
  const capabilities = [closed({ gift: nullable }, []), closed({ any: {} }), closed({ self: { type: "object" } })]
    .map((input_schema, index) => ({ target_ref: `tool:shop/T${index}`, description: "", input_schema }));
  await using server = modelServer(done(), done());
  await ask(server, { capabilities });
  await ask(server, { capabilities }, { strict: false });
  const [strict, loose] = server.requests.map(({ body }) => body.tools.map((tool) => tool.function));
  assert.deepEqual(strict.map((each) => each.strict), [true, undefined, undefined, true, true, true]);
  assert.deepEqual(strict[0].parameters.required, ["gift"]);
  assert.deepEqual(strict[0].parameters.properties.gift.anyOf[0].required, ["note"]);
  assert.deepEqual([loose[0].parameters, loose.some((each) => each.strict)], [capabilities[0].input_schema, false]);
});

Deno.test("a default that a service refuses is left out from then on", async () => {
  await using server = modelServer(
    failing(400, { error: { message: "Thinking mode does not support this tool_choice" } }),
    failing(400, { error: { message: "Invalid schema for function 'Find'" } }),
    done(),
    done(),
  );
  const provider = connect(server);
  for (const _ of [1, 2]) assert.equal((await provider(REQUEST, CONTEXT)).result, "done");
  assert.deepEqual(
    server.requests.map(({ body }) => [body.tool_choice, body.tools[0].function.strict, body.parallel_tool_calls]),
    [["required", true, false], [undefined, true, false], [undefined, undefined, false], [undefined, undefined, false]],
  );
});

Deno.test("tokens are counted, thoughts included", async () => {
  await using server = modelServer(() =>
    counting(done(), { prompt_tokens: 9, completion_tokens: 2, total_tokens: 40 })
  );
  assert.deepEqual((await ask(server)).usage, { input_tokens: 9, output_tokens: 31 });
});

Deno.test("a context that was silently cut is warned of, once in a run", async () => {
  const reading = (prompt_tokens) => () => counting(calling(["Find", {}]), { prompt_tokens, completion_tokens: 1 });
  await using server = modelServer(...[4000, 4050, 4050, 4096].map(reading));
  const provider = createOllamaDecisionProvider({ model: "m", baseUrl: server.baseUrl });
  const [warn, warnings] = [console.warn, []];
  console.warn = (text) => warnings.push(text);
  try {
    const [observations, cuts] = [[], []];
    for (let step_index = 0; step_index < 3; step_index++) {
      const { usage, state } = await provider(
        { ...REQUEST, inputs: { a: "word ".repeat(3000) }, observations },
        CONTEXT,
      );
      observations.push({ step_index, target_ref: FIND, arguments: {}, value: 1, state });
      cuts.push(usage.context_cut);
    }
    cuts.push((await provider({ ...REQUEST, inputs: { a: "word ".repeat(6000) } }, CONTEXT)).usage.context_cut);
    assert.deepEqual(cuts, [undefined, undefined, true, true]);
  } finally {
    console.warn = warn;
  }
  assert.equal(warnings.length, 1);
  assert.match(warnings[0], /only 4050 tokens.*OLLAMA_CONTEXT_LENGTH/);
});
