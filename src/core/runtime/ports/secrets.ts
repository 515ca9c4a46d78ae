import type { LeakGuard } from "../../authority/leaks/leak_guard.ts";

/** The secrets profile as it stands now: a key rotated or revoked a moment ago already counts. */
export interface Secrets {
  /** Looks at the profile's sources once, for one pass through the gate. Throws if one of them is damaged. */
  current(identity?: string): SecretsView;
  /** Whether each identity has its own value for a handle. Two identities must then never share a process. */
  isPerIdentity?(handle: string): boolean;
}

export interface SecretsView {
  /**
   * The value behind a handle, at the instant `now`. Throws `SecretHandleRevoked`, `SecretHandleExpired` or
   * `SecretNotResolved`, with the facts `secret_handle` and `reason`. A handle that is `per_identity` has the value of
   * `identity`, and throws `OwnKeyMissing` where that has none.
   */
  resolve(handle: string, now: number, identity?: string): string;
  /**
   * Whether a handle's value stays the same for as long as `current` returns this view. A command's output does not.
   */
  isFixed?(handle: string): boolean;
  /**
   * Watches every shared value that the profile resolves, or has resolved since it was opened, and the own keys of the
   * identity that `current` was given. Anyone can store any text as their key, so it must not affect another's calls.
   */
  guard: LeakGuard;
}
