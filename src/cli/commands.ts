import type { Command } from "./command.ts";

export const PERMISSIONS = ["read", "write", "net", "env", "run", "sys", "ffi", "import"] as const;
type Permission = (typeof PERMISSIONS)[number];

export interface Listing {
  summary: string;
  /** The Deno permissions that the command keeps. It gives up all others before it runs. */
  keeps: readonly Permission[];
  /** Commands load on demand, so that none pays for another's dependencies. */
  load(): Promise<{ default: Command }>;
}

export const COMMANDS: Record<string, Listing> = {
  "version": {
    summary: "Print Touba's version",
    keeps: [],
    load: () => import("./commands/version.ts"),
  },
};
