import { ToubaError } from "../../errors/touba_error.ts";
import type { LeakGuard } from "./leak_guard.ts";

const EXITS = {
  SecretValueInResult: "have it leave the secret out; a caller needs only the handle",
  SecretValueInToolArguments: "declare the handle under the tool's secrets, and its handler receives the value",
  SecretValueInUserInteraction: "keep the secret out of the run's inputs and of what people read or type",
  SecretValueInAgentRequest: "keep the secret out of the run's inputs; a model needs none",
} as const;

/**
 * Throws if a value holds a secret. Business values are never masked, because an altered value would be a wrong one.
 */
export function refuseLeak(guard: LeakGuard, value: unknown, code: keyof typeof EXITS, what: string): void {
  const handle = guard.find(value);
  if (handle === undefined) return;
  throw new ToubaError(code, `the value of ${handle} is in ${what}`, {
    help: EXITS[code],
    facts: { secret_handle: handle },
  });
}

/** Whether a value is known to hold no secret. It is `false` if the secrets cannot be read. */
export function isClean(
  secrets: { current(identity?: string): { guard: LeakGuard } },
  value: unknown,
  identity?: string,
): boolean {
  try {
    return secrets.current(identity).guard.find(value) === undefined;
  } catch {
    return false;
  }
}

/** The same error, with any secret in its words masked. */
export function maskError(guard: LeakGuard, { diagnostics, facts }: ToubaError): ToubaError {
  const [first, ...others] = diagnostics.map((each) => ({ ...each, message: guard.redact(each.message) }));
  return new ToubaError(first!.code, first!.message, { ...first!, facts, others });
}
