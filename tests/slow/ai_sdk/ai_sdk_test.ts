/** The AI SDK's own packages, loaded by a provider's file, against loopback servers that speak each vendor's API. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { calling, modelServer } from "../../sdk/providers_server.ts";
import { assertResult, BoundProgram, payloads, SECRET } from "../../support/bound_program.ts";
import { npmPackages } from "../../support/npm_packages.ts";

assert.ok(Deno.env.get("TOUBA_BIN"), "only a build finds a provider's packages: run deno task test:slow ai_sdk");

const VERSIONS = {
  "AI SDK 5": { "@ai-sdk/anthropic": "2.0.117", "@ai-sdk/google": "2.0.108", "@ai-sdk/openai-compatible": "1.0.61" },
  "AI SDK 6": { "@ai-sdk/anthropic": "3.0.146", "@ai-sdk/google": "3.0.152", "@ai-sdk/openai-compatible": "2.0.92" },
  "AI SDK 7": { "@ai-sdk/anthropic": "4.0.119", "@ai-sdk/google": "4.0.137", "@ai-sdk/openai-compatible": "3.0.103" },
};

const GATEWAYS = { "AI SDK 5": "2.0.190", "AI SDK 6": "3.0.252", "AI SDK 7": "4.0.181" };

const SOURCE = `skill Twice
    description "Doubles a number."
    takes n as Int, note as Optional of Text
    gives Int
    do
        give n * 2
agent Clerk
    responsibility "Doubles 21."
    gives Int
    uses Twice
    callable_by strategy Main
strategy Main
    gives Int
    uses Clerk
    do
        Clerk
            into answer
        give answer
`;

/** A mistake, its correction, and the answer. */
const CALLS = [["Twice", { n: "21" }], ["Twice", { n: 21 }], ["give_result", { result: 42 }]] as const;

async function runWith(packages: string, vendor: string, factory: string, baseURL: string) {
  using program = new BoundProgram(SOURCE, {}, { provider_secrets: ["API_KEY"] });
  Deno.symlinkSync(join(packages, "node_modules"), program.path("node_modules"));
  program.write("package.json", Deno.readTextFileSync(join(packages, "package.json")));
  program.write(
    "provider.ts",
    `import { ${factory} } from "@ai-sdk/${vendor}";
import { createAiSdkDecisionProvider } from "@touba/sdk/providers";

export default createAiSdkDecisionProvider({
  model: (secrets) => ${factory}({ name: "local", apiKey: secrets.API_KEY, baseURL: "${baseURL}" })("a-model"),
  settings: { temperature: 0 },
});`,
  );
  return await program.command("--entry", "Main", "--agent-decision-provider", "provider.ts");
}

function vendorServer(replies: Response[]) {
  const requests = [];
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    requests.push({ headers: new Headers(request.headers), body: await request.json() });
    return replies.shift() ?? new Response(null, { status: 400 });
  });
  return { url: `http://127.0.0.1:${server.addr.port}`, requests, [Symbol.asyncDispose]: () => server.shutdown() };
}

const anthropicError = (status: number, message: string, headers = {}) =>
  Response.json({ type: "error", error: { type: "invalid_request_error", message } }, { status, headers });

for (const [version, dependencies] of Object.entries(VERSIONS)) {
  Deno.test(version, async (t) => {
    const packages = await npmPackages({ ...dependencies, "@ai-sdk/gateway": GATEWAYS[version], zod: "4.6.7" });

    await t.step("the gateway's 429 and 500 are tried again", async () => {
      const failure = (status, type) =>
        Response.json({ error: { type, message: "no" } }, { status, headers: { "retry-after": "0" } });
      const input = JSON.stringify({ result: 42 });
      const finishReason = version === "AI SDK 5" ? "tool-calls" : { unified: "tool-calls" };
      await using server = vendorServer([
        failure(429, "rate_limit_exceeded"),
        failure(500, "internal_server_error"),
        Response.json({
          content: [{ type: "tool-call", toolCallId: "1", toolName: "give_result", input }],
          finishReason,
        }),
      ]);
      assertResult(await runWith(packages, "gateway", "createGateway", server.url), 42);
    });

    await t.step("Anthropic gets its signed thinking back, and no forced call once it refuses one", async () => {
      const thinking = (step: number) => ({ type: "thinking", thinking: "hm", signature: `signature-${step}` });
      await using server = vendorServer([
        anthropicError(400, "Thinking may not be enabled when tool_choice forces tool use."),
        anthropicError(529, "Overloaded", { "retry-after-ms": "1" }),
        ...CALLS.map(([name, input], step) =>
          Response.json({
            type: "message",
            content: [thinking(step), { type: "tool_use", id: `toolu_${step}`, name, input }],
            stop_reason: "tool_use",
            usage: { input_tokens: 100, output_tokens: 7 },
          })
        ),
      ]);
      const result = await runWith(packages, "anthropic", "createAnthropic", server.url);
      assertResult(result, 42);
      assert.deepEqual(payloads(result, "agent_decision_received").map((each) => each.output_tokens), [7, 7, 7]);
      const { headers, body } = server.requests.at(-1);
      assert.deepEqual([headers.get("x-api-key"), body.tool_choice.type], [SECRET, "auto"]);
      const [, mistake, told, corrected, doubled] = body.messages.map(({ content }) => content);
      assert.deepEqual([mistake[0], corrected[0]], [thinking(0), thinking(1)]);
      assert.deepEqual([told[0].is_error, told[0].tool_use_id, doubled[0].content], [true, "toolu_0", "42"]);
    });

    await t.step("Gemini gets its thought signatures back", async () => {
      const part = ([name, args], step: number) => ({
        functionCall: { name, args },
        thoughtSignature: `signature-${step}`,
      });
      await using server = vendorServer(CALLS.map((call, step) =>
        Response.json({
          candidates: [{ content: { role: "model", parts: [part(call, step)] }, finishReason: "STOP" }],
          usageMetadata: { promptTokenCount: 100, candidatesTokenCount: 7, totalTokenCount: 107 },
        })
      ));
      assertResult(await runWith(packages, "google", "createGoogleGenerativeAI", server.url), 42);
      const sentBack = server.requests.at(-1).body.contents.filter(({ role }) => role === "model");
      assert.deepEqual(sentBack.map(({ parts }) => parts[0].thoughtSignature), ["signature-0", "signature-1"]);
    });

    await t.step("a service with OpenAI's API gets requests that keep its rules", async () => {
      await using server = modelServer(...CALLS.map((call) => calling(call)));
      assertResult(await runWith(packages, "openai-compatible", "createOpenAICompatible", server.baseUrl), 42);
    });

    await t.step("a failure is named, and quotes nothing", async () => {
      await using server = vendorServer([anthropicError(400, `prompt is too long for ${SECRET.slice(0, 12)}`)]);
      const result = await runWith(packages, "anthropic", "createAnthropic", server.url);
      assert.match(result.errors[0].message, /400: the context is too long/);
      assert.ok(!JSON.stringify(result).includes(SECRET.slice(0, 12)));
    });
  });
}
