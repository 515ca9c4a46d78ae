import { createHash, randomBytes } from "node:crypto";
import type { Identity } from "../../host/rights.ts";

export const SESSION_SECONDS = 12 * 60 * 60;
/** For each name, so that nobody's signing in ends anyone else's session. */
const MAX_SESSIONS = 20;

export interface Flash {
  tone: "done" | "refused";
  text: string;
  help?: string;
}

export interface ConsoleSession {
  /** As of this request. */
  caller: Identity;
  /** Every form carries it, and a page of another origin cannot read it. */
  csrf: string;
  /** Shown once, on the next page. */
  notice?: Flash;
}

interface OpenSession extends ConsoleSession {
  currentCaller(): Identity | undefined;
  expiresAt: number;
}

/** Who is signed in. It is kept in memory alone, so a restart signs everyone out. */
export class Sessions {
  readonly #byDigest = new Map<string, OpenSession>();

  /** Returns the cookie's value, or `undefined` if `currentCaller` gives no identity. */
  open(currentCaller: () => Identity | undefined): string | undefined {
    const caller = currentCaller();
    if (!caller) return undefined;
    const own = [...this.#byDigest].filter(([, session]) => session.caller.subject_ref === caller.subject_ref);
    if (own.length >= MAX_SESSIONS) this.#byDigest.delete(own[0]![0]);
    const id = randomToken();
    const expiresAt = Date.now() + SESSION_SECONDS * 1000;
    this.#byDigest.set(digest(id), { caller, csrf: randomToken(), currentCaller, expiresAt });
    return id;
  }

  /** A session ends for good once its token is found revoked, rotated or expired. */
  find(id = ""): ConsoleSession | undefined {
    const session = this.#byDigest.get(digest(id));
    const caller = session && Date.now() < session.expiresAt ? session.currentCaller() : undefined;
    if (session && caller) return Object.assign(session, { caller });
    this.close(id);
    return undefined;
  }

  close(id = ""): void {
    this.#byDigest.delete(digest(id));
  }
}

export function randomToken(): string {
  return randomBytes(32).toString("base64url");
}

/** Secrets are compared by their digests, so that the time taken reveals nothing about them. */
export function digest(secret: string): string {
  return createHash("sha256").update(secret).digest("hex");
}
