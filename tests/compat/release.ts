import { homedir } from "node:os";
import { join } from "node:path";

/** The commit of each release, oldest first. */
export const RELEASES = ["04bff13", "1c37750"] as const;

/** Where `deno task test:compat` keeps a release's tree, with its packed build in `dist`. */
export function releaseFolder(commit: string): string {
  return join(Deno.env.get("XDG_CACHE_HOME") || join(homedir(), ".cache"), "touba-ci/releases", commit);
}
