import type { Context } from "hono";
import type { Session } from "./sessions.ts";
import type { Site } from "./site.ts";

/** One request of someone who is signed in. */
export interface Visit extends Session {
  site: Site;
  /** The same object for each request of one session. */
  session: Session;
  query: URLSearchParams;
  /** Set when the script asks for a fresh copy: the version of its page, and the id of each card that it has. */
  seenVersion?: string;
}

export function hasSeen({ seenVersion }: Visit, versionOrCard: string): boolean {
  return seenVersion?.split(" ").includes(versionOrCard) ?? false;
}

export interface Env {
  Variables: { session: Session; visit: Visit; form: URLSearchParams };
}

export type ConsoleContext = Context<Env>;
