import { ToubaProviderError } from "./provider_error.ts";

/** The options of every provider that asks a model. */
export interface CommonOptions {
  /** The longest wait for one attempt. Touba's own timeout always bounds the whole decision. */
  timeoutMs?: number;
  /** Further attempts after a 408, a 429, a 5xx, a lost connection or a timeout. The default is 2. */
  maxRetries?: number;
  /** `false` fails the agent at the model's first mistake, or at the first failure of a tool. */
  recovery?: boolean;
  /** If `false`, the service is not asked to enforce the schema of the model's arguments. */
  strict?: boolean;
}

const COMMON_OPTIONS = ["timeoutMs", "maxRetries", "recovery", "strict"];

/** Timers overflow past this, and would fire at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

/** Checks the options when the provider is made, so that a mistake does not wait for an agent's first step. */
export function checkOptions(options: CommonOptions, ownOptions: string[]): void {
  const known = [...ownOptions, ...COMMON_OPTIONS];
  ensure(typeof options === "object" && options !== null, "it takes an object of options, with a model");
  for (const name of Object.keys(options)) {
    ensure(known.includes(name), `it has no option "${name}": the only options are ${known.join(", ")}`);
  }
  const { timeoutMs = 1, maxRetries = 0, recovery = true, strict = true } = options;
  ensure(timeoutMs >= 1 && timeoutMs <= MAX_TIMEOUT_MS, `timeoutMs must be from 1 to ${MAX_TIMEOUT_MS}`);
  ensure(Number.isInteger(maxRetries) && maxRetries >= 0, "maxRetries must be a whole number");
  ensure(typeof recovery === "boolean", "recovery must be true or false");
  ensure(typeof strict === "boolean", "strict must be true or false");
}

export function ensure(condition: boolean, message: string): asserts condition {
  if (!condition) throw new ToubaProviderError(message);
}
