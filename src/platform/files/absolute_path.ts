import { isAbsolute, resolve } from "node:path";

/** Like `resolve`, but without loading all of `node:process` to learn the current folder, which takes 6 ms. */
export function absolutePath(path: string): string {
  return isAbsolute(path) ? resolve(path) : resolve(Deno.cwd(), path);
}
