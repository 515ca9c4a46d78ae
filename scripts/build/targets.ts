import { join } from "node:path";
import { runTool } from "./tools.ts";

/** Each target, with the npm package in which Deno's makers publish its `deno`. */
export const TARGETS: Record<string, string> = {
  "x86_64-unknown-linux-gnu": "@deno/linux-x64-glibc",
  "aarch64-unknown-linux-gnu": "@deno/linux-arm64-glibc",
  "x86_64-apple-darwin": "@deno/darwin-x64",
  "aarch64-apple-darwin": "@deno/darwin-arm64",
  "x86_64-pc-windows-msvc": "@deno/win32-x64",
};

export async function denoFor(target: string, scratch: string): Promise<string> {
  if (target === Deno.build.target) return Deno.execPath();
  const options = { cwd: scratch };
  const tarball = await runTool("npm", ["pack", "--silent", `${TARGETS[target]}@${Deno.version.deno}`], options);
  await runTool("tar", ["-xzf", new TextDecoder().decode(tarball).trim()], options);
  return join(scratch, "package", `deno${suffixOf(target)}`);
}

export function suffixOf(target: string): string {
  return target.includes("windows") ? ".exe" : "";
}
