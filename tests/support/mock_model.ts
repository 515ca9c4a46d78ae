/** A model on loopback that follows a script. It speaks Anthropic's Messages API and OpenAI's Responses API. */

/** A call to a tool: one of an MCP server's, or with no `server` one of the client's own. */
export interface Step {
  server?: string;
  tool: string;
  input?: Record<string, unknown>;
}

/** Gives the next call from the results so far, or nothing to end the turn. */
export type Script = (results: string[]) => Step | undefined;

export function inOrder(steps: Step[]): Script {
  return (results) => steps[results.length];
}

export function startMockModel(script: Script) {
  /** The text of each tool result that the client has sent, in order. */
  const results: string[] = [];
  const next = (seen: string[], hasTools: boolean) => {
    // A client also asks for titles and summaries, and offers no tools then.
    if (!hasTools) return undefined;
    results.splice(0, results.length, ...seen);
    return script(seen);
  };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const { pathname } = new URL(request.url);
    if (request.method !== "POST" || !/\/(messages|responses)$/.test(pathname)) {
      return Response.json({}, { status: 404 });
    }
    const body = await request.json();
    const events = pathname.endsWith("/messages") ? messageEvents(body, next) : responseEvents(body, next);
    const text = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
    return new Response(text, { headers: { "content-type": "text/event-stream" } });
  });
  return { url: `http://127.0.0.1:${server.addr.port}`, results, [Symbol.asyncDispose]: () => server.shutdown() };
}

function textOf(content) {
  return typeof content === "string" ? content : content.map((block) => block.text ?? "").join("\n");
}

function messageEvents({ model, messages, tools = [] }, next) {
  const blocks = messages.flatMap(({ content }) => typeof content === "string" ? [] : content);
  const seen = blocks.filter(({ type }) => type === "tool_result").map(({ content }) => textOf(content));
  const step = next(seen, tools.length > 0);
  const name = step?.server ? `mcp__${step.server}__${step.tool}` : step?.tool;
  const [content_block, delta] = step
    ? [
      { type: "tool_use", id: `toolu_${seen.length}`, name, input: {} },
      { type: "input_json_delta", partial_json: JSON.stringify(step.input ?? {}) },
    ]
    : [{ type: "text", text: "" }, { type: "text_delta", text: "Done." }];
  const usage = { input_tokens: 1, output_tokens: 1 };
  const message = { id: `msg_${crypto.randomUUID()}`, type: "message", role: "assistant", model, content: [], usage };
  return [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: step ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
}

function responseEvents({ input, tools = [] }, next) {
  const seen = input.filter(({ type }) => type === "function_call_output").map(({ output }) => textOf(output));
  const step = next(seen, tools.length > 0);
  const item = step
    ? {
      type: "function_call",
      call_id: `call_${seen.length}`,
      namespace: step.server && `mcp__${step.server}`,
      name: step.tool,
      arguments: JSON.stringify(step.input ?? {}),
    }
    : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
  const response = { id: `resp_${crypto.randomUUID()}` };
  return [
    { type: "response.created", response },
    { type: "response.output_item.done", item },
    { type: "response.completed", response },
  ];
}
