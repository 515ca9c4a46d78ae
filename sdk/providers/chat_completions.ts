import type { Conversation, ModelFunction, Turn } from "./conversation.ts";
import { dig, isFilled, isJsonObject, type JsonObject } from "./loose_json.ts";
import { checkOptions, type CommonOptions, ensure } from "./options.ts";
import { postJson } from "./post_json.ts";
import { endingOf } from "./ending_of.ts";
import { type Feature, type ModelReply, type Service, tokenUsage } from "./service.ts";
import { strictSchema } from "./strict_schema.ts";

export interface ModelOptions extends CommonOptions {
  /** The model's name, as its service writes it. */
  model: string;
  /** What comes before `/chat/completions`. A query, such as `?api-version=…`, is kept. */
  baseUrl?: string;
  /** The handle of the key, which the manifest lists in `provider_secrets`. `null` sends no key. */
  apiKeySecret?: string | null;
  /** More fields of the request, such as `temperature`. `undefined` removes one that is sent by default. */
  body?: Record<string, unknown>;
}

interface Defaults {
  baseUrl: string;
  apiKeySecret: string | null;
  features: Feature[];
}

/**
 * The fields of a reply that are not sent back to the service, either because they are rebuilt from the observation or
 * because a request may not have them.
 */
const MESSAGE_FIELDS = ["role", "content", "tool_calls", "refusal", "annotations", "audio", "function_call", "prefix"];
const CALL_FIELDS = ["id", "index", "type", "function"];

/** A service that speaks OpenAI's Chat Completions. */
export function chatCompletionsService(options: ModelOptions, defaults: Defaults): Service {
  checkOptions(options, ["model", "baseUrl", "apiKeySecret", "body"]);
  const { model, baseUrl = defaults.baseUrl, apiKeySecret = defaults.apiKeySecret, body = {} } = options;
  ensure(isFilled(model), "model must name a model");
  ensure(
    apiKeySecret === null || /^[A-Z][A-Z0-9_]*$/.test(apiKeySecret),
    'apiKeySecret must be a handle such as "OPENAI_API_KEY", never the key itself',
  );
  const url = completionsUrl(baseUrl);
  return {
    features: [...new Set<Feature>([...defaults.features, ...options.strict ? ["strict" as const] : []])],
    async ask(conversation, features, { secrets, signal }): Promise<ModelReply> {
      const request = {
        ...(features.includes("tool_choice") && { tool_choice: "required" }),
        ...(features.includes("parallel_tool_calls") && { parallel_tool_calls: false }),
        ...body,
        model,
        messages: messagesOf(conversation),
        tools: conversation.functions.map((each) => toolOf(each, features.includes("strict"))),
        stream: false,
      };
      const key = apiKeySecret === null ? null : keyOf(apiKeySecret, secrets);
      return readCompletion(await postJson(url, key, request, signal));
    },
  };
}

function completionsUrl(baseUrl: string): URL {
  ensure(/^https?:\/\//i.test(baseUrl) && URL.canParse(baseUrl), "baseUrl must be an http:// or https:// address");
  const url = new URL(baseUrl);
  ensure(url.username + url.password === "", "baseUrl must hold no password: name a secret in apiKeySecret");
  url.pathname = url.pathname.replace(/(\/chat\/completions)?\/*$/, "/chat/completions");
  return url;
}

function keyOf(handle: string, secrets: Record<string, string>): string {
  const key = secrets[handle]?.trim();
  ensure(isFilled(key), `it needs the secret ${handle}: list it in the manifest's provider_secrets`);
  ensure(!/[^!-~]/.test(key), `${handle} holds a character that no key has: set it again`);
  return key;
}

function toolOf(declared: ModelFunction, wantsStrict: boolean): JsonObject {
  const parameters = wantsStrict && strictSchema(declared.parameters);
  return { type: "function", function: parameters ? { ...declared, parameters, strict: true } : declared };
}

function messagesOf({ instructions, prompt, turns }: Conversation): JsonObject[] {
  return [{ role: "system", content: instructions }, { role: "user", content: prompt }, ...turns.flatMap(exchangeOf)];
}

function exchangeOf({ said, answer, state }: Turn): JsonObject[] {
  const { message, call } = (state.service ?? {}) as { message?: JsonObject; call?: JsonObject };
  if (typeof said === "string") {
    return [{ role: "assistant", content: said, ...message }, { role: "user", content: answer }];
  }
  const { id, name, arguments: given } = said;
  const sent = { id, type: "function", function: { name, arguments: JSON.stringify(given) }, ...call };
  return [
    { role: "assistant", content: null, tool_calls: [sent], ...message },
    { role: "tool", tool_call_id: sent.id, content: answer },
  ];
}

function readCompletion(completion: unknown): ModelReply {
  const choices = dig(completion, "choices");
  ensure(Array.isArray(choices), "the service's reply is not a chat completion: check baseUrl");
  const [choice] = choices;
  ensure(isJsonObject(choice), "the service's reply has no choice in it, as when a content filter refuses a request");
  const message = isJsonObject(choice.message) ? choice.message : {};
  const sent: unknown[] = [message.tool_calls ?? []].flat();
  if (sent.length === 0 && message.function_call) sent.push({ function: message.function_call });
  const calls = sent.map((call) => ({
    name: dig(call, "function", "name"),
    arguments: dig(call, "function", "arguments"),
  }));
  const count = (kind: string): number => dig(completion, "usage", `${kind}_tokens`) as number;
  // Gemini counts its reasoning tokens only in the total.
  const output = Math.max(count("completion") ?? 0, (count("total") ?? 0) - count("prompt"));
  return {
    ending: endingOf(choice.finish_reason, calls, choice.native_finish_reason),
    refusal: isFilled(message.refusal) ? message.refusal : undefined,
    text: textOf(message.content),
    calls,
    usage: tokenUsage(count("prompt"), output),
    toSendBack: (kept) => extrasOf(message, kept ? [sent[0], sent[calls.indexOf(kept)]] : []),
  };
}

/** Mistral's reasoning models give a list of chunks, of which only some are the answer. */
function textOf(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  return content.filter((chunk) => dig(chunk, "type") === "text").map((chunk) => chunk.text).join("");
}

/**
 * The parts of a reply that must be sent back besides its answer: DeepSeek's `reasoning_content`, Gemini's
 * `extra_content`, Mistral's thinking chunks, and whatever else a service adds. Gemini signs only the first of several
 * calls, so the call that is kept takes over that signature.
 */
function extrasOf(message: JsonObject, [firstCall, keptCall]: unknown[]): JsonObject | undefined {
  const ofMessage = without(MESSAGE_FIELDS, message);
  if (Array.isArray(message.content)) ofMessage.content = message.content;
  const ofCall = { ...without(CALL_FIELDS, firstCall), ...without(CALL_FIELDS, keptCall) };
  if (Object.keys({ ...ofMessage, ...ofCall }).length === 0) return undefined;
  if (keptCall && isFilled(message.content)) ofMessage.content = message.content;
  const id = dig(keptCall, "id");
  return { message: ofMessage, call: isFilled(id) ? { id, ...ofCall } : ofCall };
}

function without(fields: string[], value: unknown): JsonObject {
  return Object.fromEntries(
    Object.entries(value ?? {}).filter(([key, each]) => !fields.includes(key) && each !== null),
  );
}
