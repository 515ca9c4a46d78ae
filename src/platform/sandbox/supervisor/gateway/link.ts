/** How `touba mcp serve` inside `touba exec` finds the Touba outside. */

export const FOLDER_PREFIX = "touba-exec-";
export const SOCKET_NAME = "socket";

/** Matches the link's entry in PATH. PATH is the only variable that every client passes to its servers. */
const ENTRY = new RegExp(`(?:^|:)([^:]*/${FOLDER_PREFIX}\\w+\\.held)/token-([\\w-]+)(?::|$)`);

export interface Link {
  folder: string;
  token: string;
}

/** The first line that the inside sends. It is answered with a `Welcome`, and all that follows is MCP. */
export interface Hello {
  token: string;
  /** What followed `mcp serve`. */
  args: string[];
  cwd: string;
}

export interface Welcome {
  refusal?: string;
}

export function pathEntries({ folder, token }: Link): string[] {
  return [`${folder}/bin`, `${folder}/token-${token}`];
}

/** Returns `undefined` outside `touba exec`. */
export function findLink(): Link | undefined {
  const [, folder, token] = ENTRY.exec(Deno.env.get("PATH") ?? "") ?? [];
  return folder && token ? { folder, token } : undefined;
}
