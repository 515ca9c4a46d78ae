import type { Conversation, ModelFunction, Turn } from "./conversation.ts";
import { endingOf } from "./ending_of.ts";
import { dig, isJsonObject, type JsonObject, parseJson } from "./loose_json.ts";
import { checkOptions, type CommonOptions, ensure } from "./options.ts";
import { ToubaProviderError } from "./provider_error.ts";
import { type ModelReply, type Service, tokenUsage } from "./service.ts";
import { isBrokenOff, ServiceError } from "./service_error.ts";
import { strictSchema } from "./strict_schema.ts";

/** What this provider uses of a language model, in versions 2 to 4 of the AI SDK's specification. */
export interface AiSdkLanguageModel {
  readonly specificationVersion: string;
  doGenerate(options: never): PromiseLike<unknown>;
}

export interface AiSdkOptions extends CommonOptions {
  /**
   * The model, or a function that makes it from the manifest's `provider_secrets`, so that a new key applies at once.
   */
  model: AiSdkLanguageModel | ((secrets: Record<string, string>) => AiSdkLanguageModel);
  /** More settings of each call, such as `temperature`, `maxOutputTokens` or `providerOptions`. */
  settings?: Record<string, unknown>;
}

/** The parts of a reply that a prompt may hold again. The others are sources, files and a service's own tools. */
const PARTS_SENT_BACK = ["text", "reasoning", "custom"];

/** A service reached through the AI SDK. The model is called directly, so the library runs no tool and no loop. */
export function aiSdkService(options: AiSdkOptions): Service {
  checkOptions(options, ["model", "settings"]);
  const { model, settings } = options;
  if (typeof model !== "function") checkModel(model);
  return {
    features: ["tool_choice", "strict"],
    async ask(conversation, features, { secrets, signal }): Promise<ModelReply> {
      const call = {
        toolChoice: { type: features.includes("tool_choice") ? "required" : "auto" },
        ...settings,
        prompt: promptOf(conversation),
        tools: conversation.functions.map((each) => toolOf(each, features.includes("strict"))),
        abortSignal: signal,
      };
      try {
        const current = typeof model === "function" ? checkModel(model(secrets)) : model;
        return readResult(await current.doGenerate(call as never));
      } catch (thrown) {
        throw explain(thrown);
      }
    },
  };
}

function checkModel(model: AiSdkLanguageModel): AiSdkLanguageModel {
  ensure(typeof model?.doGenerate === "function", 'model must be a language model, such as anthropic("…"), not a name');
  ensure(model.specificationVersion !== "v1", "model is from version 4 of the AI SDK, and needs 5 or later");
  return model;
}

function toolOf({ name, description, parameters }: ModelFunction, wantsStrict: boolean): JsonObject {
  const strict = wantsStrict && strictSchema(parameters);
  return { type: "function", name, description, inputSchema: strict || parameters, ...(strict && { strict: true }) };
}

function promptOf({ instructions, prompt, turns }: Conversation): JsonObject[] {
  return [{ role: "system", content: instructions }, userMessage(prompt), ...turns.flatMap(exchangeOf)];
}

function userMessage(text: string): JsonObject {
  return { role: "user", content: [{ type: "text", text }] };
}

function exchangeOf({ said, answer, isError, state }: Turn): JsonObject[] {
  const { parts = [], call } = (state.service ?? {}) as { parts?: JsonObject[]; call?: JsonObject };
  if (typeof said === "string") {
    const words = parts.some(({ type }) => type === "text") ? [] : [{ type: "text", text: said }];
    return [{ role: "assistant", content: [...parts, ...words] }, userMessage(answer)];
  }
  const sent = { type: "tool-call", toolCallId: said.id, toolName: said.name, input: said.arguments, ...call };
  const output = { type: isError ? "error-text" : "text", value: answer };
  return [
    { role: "assistant", content: [...parts, sent] },
    { role: "tool", content: [{ type: "tool-result", toolCallId: sent.toolCallId, toolName: said.name, output }] },
  ];
}

function readResult(result: unknown): ModelReply {
  const { content, finishReason, usage } = result as JsonObject;
  const parts = (content as JsonObject[]).filter(({ providerExecuted }) => !providerExecuted);
  // In version 2 of the specification, the finish reason and the token counts are plain values. Later ones use objects.
  const reason = isJsonObject(finishReason) ? reasonOf(finishReason) : finishReason;
  const count = (kind: string): unknown => dig(usage, kind, "total") ?? dig(usage, kind);
  const sent = parts.filter(({ type }) => type === "tool-call");
  const calls = sent.map(({ toolName, input }) => ({ name: toolName, arguments: input }));
  return {
    ending: endingOf(reason, calls, dig(finishReason, "raw")),
    text: parts.filter(({ type }) => type === "text").map(({ text }) => text).join(""),
    calls,
    usage: tokenUsage(count("inputTokens"), count("outputTokens")),
    toSendBack(kept): JsonObject {
      const call = kept && sent[calls.indexOf(kept)];
      // Gemini signs only the first of several calls, so the call that is kept takes over that signature.
      const providerOptions = call?.providerMetadata ?? sent[0]?.providerMetadata;
      return {
        parts: parts.filter(isSentBack).map(({ providerMetadata, ...part }) => (
          { ...part, providerOptions: providerMetadata }
        )),
        call: call && { toolCallId: call.toolCallId, providerOptions },
      };
    },
  };
}

/** The library reports every reason that it does not know as "other", and then only the service's raw reason helps. */
function reasonOf({ unified, raw }: JsonObject): unknown {
  if (unified === "stop" || unified === "tool-calls") return unified;
  return unified === "other" && raw ? raw : `${unified} ${raw}`;
}

function isSentBack({ type, text }: JsonObject): boolean {
  return PARTS_SENT_BACK.includes(type as string) && !(type === "text" && String(text).trim() === "");
}

/** The library's errors quote the service and the request, so only their class and their status are used. */
function explain(thrown: unknown): unknown {
  if (!isJsonObject(thrown)) return thrown;
  const { name, statusCode, responseHeaders, responseBody } = thrown;
  if (name === "AI_LoadAPIKeyError") {
    return new ToubaProviderError("the model has no key: make it from a secret in the manifest's provider_secrets");
  }
  // The errors of Vercel's AI Gateway have a class for each status, and hold the failed call as their cause.
  if (/^Gateway\w+Error$/.test(String(name))) {
    const isCall = dig(thrown, "cause", "name") === "AI_APICallError";
    return explain(isCall ? thrown.cause : { name: "AI_APICallError", statusCode });
  }
  if (name !== "AI_APICallError") return thrown;
  if (typeof statusCode !== "number") return ServiceError.transient("the model's service cannot be reached");
  if (isBrokenOff(statusCode, String(responseBody ?? ""))) return ServiceError.brokenOff();
  return ServiceError.of(statusCode, new Headers(responseHeaders as HeadersInit), parseJson(String(responseBody)));
}
