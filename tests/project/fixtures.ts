import assert from "node:assert/strict";
import type { Folder, StartOptions } from "../support/touba.ts";

/** Runs a command line that has no quoted word, and expects it to succeed. */
export async function ok(folder: Folder, line: string, options?: StartOptions) {
  const finished = await folder.touba(line.split(" "), options);
  assert.equal(finished.code, 0, `touba ${line}\n${finished.stdout}${finished.stderr}`);
  return finished;
}

/** As `ok`, for a command that must exit 1 with this code first. */
export async function refused(folder: Folder, line: string, code: string, options?: StartOptions) {
  const finished = await folder.touba(line.split(" "), options);
  assert.deepEqual([finished.code, finished.stderr.match(/error\[(\w+)\]/)?.[1]], [1, code], finished.stderr);
  return finished;
}

export function snapshot(folder: Folder) {
  return Object.fromEntries(folder.files().map((file) => [file, folder.read(file)]));
}

export const PROJECT = {
  project_version: "touba-project-v1",
  entry: "src/main.tb",
  default_profile: "dev",
  run_profiles: { dev: {}, prod: { require_supply_chain_lock: true } },
};

/** One tool, which a strategy calls twice. */
export const TWICE = `module main

tool Work
    gives Text

strategy Main
    gives Text
    uses Work
    do
        Work
            into first
        Work
            into second
        give second
`;

export function handler(body: string, imports = "") {
  return `import { defineTool } from "@touba/sdk";${imports}
await defineTool({ toolRef: "tool:main/Work", inputSignature: [], run: async () => {
${body}
} });
`;
}
