import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { CannotStart } from "./cannot_start.mjs";

export const PACKAGE_FOLDER = fileURLToPath(new URL("..", import.meta.url));
export const PACKAGE = JSON.parse(readFileSync(join(PACKAGE_FOLDER, "package.json"), "utf8"));

/** The folder of a dependency, wherever the package manager put it. */
export function findPackage(name, help = "install Touba again") {
  const folder = createRequire(import.meta.url).resolve.paths(name).map((each) => join(each, name)).find(existsSync);
  if (folder) return realpathSync(folder);
  throw new CannotStart(`the package ${name} is not installed`, help);
}

/** Deno's makers publish one package for each platform, and these need no install script. */
export function findDeno() {
  const { platform, arch } = process;
  const name = `@deno/${platform}-${arch}${platform === "linux" ? "-glibc" : ""}`;
  const help = "install Touba again without --omit=optional; there is no Deno for musl, as on Alpine";
  return join(findPackage(name, help), platform === "win32" ? "deno.exe" : "deno");
}
