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
  "secret set": {
    summary: "Put a secret's value in the local store",
    keeps: ["read", "write", "run"],
    load: () => import("./commands/secret_set.ts"),
  },
  "secret list": {
    summary: "List the handles in the local store, never their values",
    keeps: ["read"],
    load: () => import("./commands/secret_list.ts"),
  },
  "secret check": {
    summary: "Say whether a handle has a usable value",
    keeps: ["read", "env"],
    load: () => import("./commands/secret_check.ts"),
  },
  "secret remove": {
    summary: "Take a secret out of the local store",
    keeps: ["read", "write"],
    load: () => import("./commands/secret_remove.ts"),
  },
  "version": {
    summary: "Print Touba's version",
    keeps: [],
    load: () => import("./commands/version.ts"),
  },
};
