/** Finds the dotenv files in a scope. They hold the keys of other programs. */

import { join } from "node:path";

/** Matches `.env`, direnv's `.envrc` and either with a suffix, except for templates, which hold no key. */
const ENV_FILE = /^\.env(rc)?($|\.(?!(.+\.)?(example|sample|template|dist)$))/;
const USUAL_NAMES = [".env", ".env.local"];
const NOT_SEARCHED = [".git", ".touba", "node_modules", "site-packages"];

/** Each start of a process searches again, so it stays near the top, where a monorepo has its packages. */
const MAX_DEPTH = 3;
const MAX_ENTRIES = 50_000;

/** The usual names at the top are given even if they are absent, so that they can be watched. */
export function envFilesIn(scope: string): string[] {
  const found = new Set(USUAL_NAMES.map((name) => join(scope, name)));
  // An array's loop also visits what is added on the way.
  const queue = [{ folder: scope, depth: 0 }];
  let entries = 0;
  for (const { folder, depth } of queue) {
    if (entries > MAX_ENTRIES) break;
    try {
      for (const { name, isDirectory } of Deno.readDirSync(folder)) {
        entries++;
        if (!isDirectory && ENV_FILE.test(name)) found.add(join(folder, name));
        if (!isDirectory || depth === MAX_DEPTH || NOT_SEARCHED.includes(name)) continue;
        queue.push({ folder: join(folder, name), depth: depth + 1 });
      }
    } catch {
      // The process runs as this user, and cannot list it either.
    }
  }
  return [...found];
}
