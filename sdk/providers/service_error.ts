import { dig, parseJson } from "./loose_json.ts";
import { ToubaProviderError } from "./provider_error.ts";
import type { Feature } from "./service.ts";

/** Failures that no retry will fix. Services share no codes for them, so each is recognised by its message. */
const CAUSES: [words: RegExp, advice: string][] = [
  [/insufficient.(quota|balance|credit)|credit balance is too low/i, "the account's quota is spent"],
  [
    /context.(length|size|window)|(prompt|input) (is )?too long|input token count|maximum prompt length/i,
    "the context is too long: the agent's inputs and results are more than the model can read",
  ],
  [
    /content.(filter|policy|management|exists risk)|invalid_prompt|prohibited.content|flagged/i,
    "its content filter refused the agent's inputs or results",
  ],
  [/valid.api.key|api.key.(not.valid|invalid)/i, "check the key"],
  [/thought.?signature|reasoning_content/i, "it refused the model's earlier reasoning: was the model changed mid-run?"],
];

const ADVICE_BY_STATUS: Record<number, string> = {
  400: "check that the model can call tools and takes every field sent",
  401: "check the key",
  402: "the account's quota is spent",
  403: "check that the key may use this model",
  404: "check baseUrl and the model's name",
  413: "the agent's inputs and results are more than the service takes",
  422: "check that the service takes every field sent",
  429: "its rate limit is reached",
};

const FEATURE_WORDS: Record<Feature, RegExp> = {
  tool_choice: /tool.choice/i,
  parallel_tool_calls: /parallel.tool.calls/i,
  strict: /\bstrict\b|schema|tools[.[]\d/i,
};

/** A failure of a model's service. What the service wrote may quote the key, so it is read here and never shown. */
export class ServiceError extends ToubaProviderError {
  /** Whether another attempt may succeed. */
  isTransient = false;
  /** The wait that the service asked for. */
  waitMs: number | undefined;
  /** The features that the service names in refusing a request. */
  refusedFeatures: Feature[] = [];
  /** Whether the service failed only in parsing the model's own call. */
  isMalformedCall = false;

  static transient(message: string): ServiceError {
    return Object.assign(new ServiceError(message), { isTransient: true });
  }

  static brokenOff(): ServiceError {
    return ServiceError.transient("the model's service broke off its reply");
  }

  /** From a response that is an error by its status, or that holds one under the status 200. */
  static of(httpStatus: number, headers: Headers, body: unknown): ServiceError {
    const details = errorIn(body) ?? body;
    const words = JSON.stringify(details ?? "");
    const status = httpStatus === 200 ? statusInside(details, words) : httpStatus;
    const isThrottled = status === 429 && /rate.?limit|per.?minute|retryDelay/i.test(words);
    const cause = isThrottled ? undefined : CAUSES.find(([pattern]) => pattern.test(words))?.[1];
    const advice = status >= 300 && status < 400
      ? "put the final address in baseUrl"
      : cause ?? settingsNamed(status, details) ?? ADVICE_BY_STATUS[status];
    const answer = httpStatus === 200 ? `200 with an error inside${labelOf(details)}` : httpStatus;

    const error = new ServiceError(`the model's service answered ${answer}${advice ? `: ${advice}` : ""}`);
    if (cause !== undefined) return error;
    error.isMalformedCall = /tool_use_failed|(pars(e|ing)) (the )?tool.call|output that does not match/i.test(words);
    error.isTransient = status === 408 || status === 409 || status === 429 || status >= 500 ||
      headers.get("x-should-retry") === "true";
    error.waitMs = requestedWait(headers, words);
    if (status === 400 || status === 404 || status === 422) {
      error.refusedFeatures = (Object.keys(FEATURE_WORDS) as Feature[]).filter((each) =>
        FEATURE_WORDS[each].test(words)
      );
    }
    return error;
  }
}

/** A busy service may send its 200 early, keep the connection alive with blank lines, and then give up. */
export function isBrokenOff(status: number, body: string): boolean {
  return status === 200 && /^\s*(\{|$)/.test(body) && parseJson(body) === undefined;
}

/** Gemini wraps its error in a list, and a router may put it in the choice. */
export function errorIn(body: unknown): unknown {
  return dig(body, "error") || dig(body, 0, "error") || dig(body, "choices", 0, "error") ||
    (dig(body, "object") === "error" ? body : undefined);
}

function statusInside(details: unknown, words: string): number {
  const code = Number(dig(details, "code") ?? dig(details, "status"));
  if (code >= 400 && code < 600) return code;
  if (/rate.?limit/i.test(words)) return 429;
  return /overloaded|server.error|unavailable|time.?out/i.test(words) ? 503 : 200;
}

/**
 * The settings that a rejection names, and the values that it asks for. Only plain words are quoted, since an API key
 * never looks like one.
 */
function settingsNamed(status: number, details: unknown): string | undefined {
  if (status !== 400 && status !== 422) return undefined;
  const setting =
    /(?<![^\s'"`(])(--[a-z-]{3,40}|[a-z]+(?:_[a-z]+){1,3})(?=$|[\s'"`),:;]|\.(?:\s|$))['"`]?(?: to ['"`]([a-z]{2,10})['"`])?/g;
  const advice = new Map<string, string>();
  for (const [, name, value] of String(dig(details, "message") ?? details).matchAll(setting)) {
    if (value || !advice.has(name!)) advice.set(name!, value ? `${name} (to be set to "${value}")` : name!);
  }
  return advice.size > 0 ? `change what it names: ${[...advice.values()].slice(0, 4).join(", ")}` : undefined;
}

/** The error's own code, if it is a status or plain words and so cannot be an API key. */
function labelOf(details: unknown): string {
  const labels = ["code", "type", "status"].map((key) => String(dig(details, key) ?? ""));
  const label = labels.find((each) => /^(\d{3}|[a-z_]{3,40}|[A-Z_]{3,40})$/.test(each));
  return label ? ` (${label})` : "";
}

/** `retry-after-ms`, or `Retry-After` in seconds or as a date, or the delay that Gemini gives in its error. */
function requestedWait(headers: Headers, words: string): number | undefined {
  const amount = (text: string | null | undefined): number => /^\d+(\.\d+)?$/.test(text ?? "") ? Number(text) : NaN;
  const retryAfter = headers.get("retry-after");
  const waitMs = [
    amount(headers.get("retry-after-ms")),
    amount(retryAfter) * 1000,
    Date.parse(retryAfter ?? "") - Date.now(),
    amount(/"retryDelay":"([\d.]+)s"/.exec(words)?.[1]) * 1000,
  ].find((each) => !Number.isNaN(each));
  return waitMs === undefined ? undefined : Math.max(0, waitMs);
}
