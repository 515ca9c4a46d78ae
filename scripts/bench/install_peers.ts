import { cpSync } from "node:fs";
import { join } from "node:path";
import { npmPackages } from "../../tests/support/npm_packages.ts";
import pins from "./peers/package.json" with { type: "json" };

/** Gives a folder with the peers' scripts and their pinned packages, which are kept for the next run. */
export async function installPeers(): Promise<string> {
  const folder = await npmPackages(pins.dependencies);
  cpSync(join(import.meta.dirname!, "peers"), folder, { recursive: true });
  cpSync(join(import.meta.dirname!, "project/results.mjs"), join(folder, "results.mjs"));
  return folder;
}
