// Reads lines of "USER: MESSAGE", and keeps a conversation for each user. "yes" or "no" answers a waiting approval.
import { randomUUID } from "node:crypto";
import process from "node:process";
import { createInterface } from "node:readline";
import { createMCPClient } from "@ai-sdk/mcp";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, stepCountIs } from "ai";

const { TOUBA_URL, APP_TOKEN, MODEL, MODEL_URL, MODEL_KEY } = process.env;
const model = createOpenAICompatible({ name: "model", baseURL: MODEL_URL, apiKey: MODEL_KEY })(MODEL);
const authorization = `Bearer ${APP_TOKEN}`;

async function openConversation() {
  const headers = { authorization, "Touba-Conversation": randomUUID() };
  const client = await createMCPClient({ transport: { type: "http", url: `${TOUBA_URL}/mcp`, headers } });
  const pending = new Map();
  const tools = Object.entries(await client.tools()).map(([name, tool]) => [name, pausing(tool, pending)]);
  return { client, pending, tools: Object.fromEntries(tools), messages: [], requests: [] };
}

/** Only Touba knows whether a call must wait, so `needsApproval` makes the call and keeps its result for `execute`. */
function pausing(tool, pending) {
  const results = new Map();
  return {
    ...tool,
    async needsApproval(input, options) {
      if (pending.has(options.toolCallId)) return true;
      const result = await tool.execute(input, options);
      const waiting = result._meta?.["touba/pending"];
      if (waiting) pending.set(options.toolCallId, waiting);
      else results.set(options.toolCallId, result);
      return Boolean(waiting);
    },
    // After an approval the call is repeated, and Touba answers with the result of the one that waited.
    execute: (input, options) => results.get(options.toolCallId) ?? tool.execute(input, options),
  };
}

async function decide({ run_id, approval_id }, approved) {
  const response = await fetch(`${TOUBA_URL}/runs/${run_id}/decisions?wait=true`, {
    method: "POST",
    headers: { authorization, "content-type": "application/json" },
    body: JSON.stringify({ id: approval_id, decision: approved ? "approved" : "rejected" }),
  });
  if (!response.ok) throw new Error(await response.text());
}

async function reply(conversation, text) {
  const { tools, messages, pending, requests } = conversation;
  const approved = text === "yes";
  for (const { toolCall } of requests) await decide(pending.get(toolCall.toolCallId), approved);
  const answers = requests.map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved }));
  messages.push(answers.length > 0 ? { role: "tool", content: answers } : { role: "user", content: text });
  const result = await generateText({ model, tools, messages, stopWhen: stepCountIs(8) });
  messages.push(...result.response.messages);
  conversation.requests = result.content.filter(({ type }) => type === "tool-approval-request");
  const asked = conversation.requests.map(({ toolCall }) =>
    `approve ${toolCall.toolName} ${JSON.stringify(toolCall.input)}?`
  );
  return asked.join(" ") || result.text;
}

const conversations = new Map();
for await (const line of createInterface({ input: process.stdin })) {
  const [user, text] = line.split(/: (.*)/);
  if (!conversations.has(user)) conversations.set(user, await openConversation());
  console.log(`to ${user}: ${await reply(conversations.get(user), text)}`);
}
for (const { client } of conversations.values()) await client.close();
