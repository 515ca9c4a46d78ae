import type { Context } from "hono";
import type { ConsoleSession } from "./sessions.ts";
import type { ConsoleSite } from "./site.ts";

/** One request of someone who is signed in. */
export interface Visit extends ConsoleSession {
  site: ConsoleSite;
  /** The same object for each request of one session. */
  session: ConsoleSession;
  query: URLSearchParams;
  /** Set when the script polls for a fresh copy. It holds its page's version and the id of each card that it has. */
  seenVersion?: string;
}

export function hasSeen({ seenVersion }: Visit, versionOrCard: string): boolean {
  return seenVersion?.split(" ").includes(versionOrCard) ?? false;
}

export interface ConsoleEnv {
  Variables: { session: ConsoleSession; visit: Visit; form: URLSearchParams };
}

export type ConsoleContext = Context<ConsoleEnv>;
