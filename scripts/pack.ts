/**
 * `deno task pack [TARGET]` makes a POSIX launcher, followed by an archive of Deno and the staged program. For this
 * machine that is dist/touba, and needs no download.
 */

import { join, relative } from "node:path";
import { VERSION } from "../src/core/version.ts";
import { treeDigest, writeChecksum } from "./build/checksums.ts";
import { ENTRY, stageProgram } from "./build/stage_program.ts";
import { denoFor } from "./build/targets.ts";
import { build, BuildError, DIST, runTool } from "./build/tools.ts";
import {
  DENO_FLAGS,
  DROPPED_VARIABLES,
  IMPORT_MAP,
  LAUNCHER_VARIABLE,
  SAVED_PREFIX,
  SAVED_VARIABLES,
  START_VARIABLES,
} from "../bin/deno_settings.mjs";

/** What `uname -sm` prints on each target that has a POSIX shell. */
const UNAMES: Record<string, string> = {
  "x86_64-unknown-linux-gnu": "Linux x86_64",
  "aarch64-unknown-linux-gnu": "Linux aarch64",
  "x86_64-apple-darwin": "Darwin x86_64",
  "aarch64-apple-darwin": "Darwin arm64",
};

const [TARGET = Deno.build.target] = Deno.args;
const OUTPUT = join(DIST, Deno.args.length === 0 ? "touba" : `touba-packed-${TARGET}`);

await build(async (scratch) => {
  if (Deno.build.os === "windows") throw new BuildError("pack makes a POSIX script; on Windows use deno task compile");
  if (Deno.args.length > 1 || !Object.hasOwn(UNAMES, TARGET)) {
    throw new BuildError(`pack takes one target: ${Object.keys(UNAMES).join(", ")}`);
  }
  const root = join(scratch, "program");
  const files = await stageProgram(root, await denoFor(TARGET, scratch));
  const archive = await runTool("tar", ["-czf", "-", "--format=ustar", "-C", root, ...files]);

  // Renamed into place, so that a copy which is starting just now never reads half a file.
  const draft = `${OUTPUT}.${Deno.pid}`;
  Deno.mkdirSync(DIST, { recursive: true });
  Deno.writeTextFileSync(draft, launcher(root, files), { mode: 0o755 });
  Deno.writeFileSync(draft, archive, { append: true });
  Deno.renameSync(draft, OUTPUT);
  writeChecksum(OUTPUT);
  console.log(`${relative(Deno.cwd(), OUTPUT)}: ${megabytes([OUTPUT])} MB, for ${TARGET}`);
});

function launcher(root: string, files: string[]): string {
  // A pattern for each kind of file, since Python and Deno may add files of their own to these folders.
  const patterns = new Set(files.map((file) => `"$1"/${file.replace(/\/[^/]+(\.\w+)$/, "/*$1")}`));
  const blanks: Record<string, string | number> = {
    VERSION,
    TARGET,
    UNAME: UNAMES[TARGET]!,
    BUILD: `${VERSION}-${treeDigest(root, files)}`,
    FILE_PATTERNS: [...patterns].join(" "),
    FILE_COUNT: files.length,
    MEGABYTES: megabytes(files.map((file) => join(root, file))),
    DROPPED_VARIABLES: [...DROPPED_VARIABLES, ...SAVED_VARIABLES.map((name) => SAVED_PREFIX + name)].join(" "),
    SAVE_VARIABLES: SAVED_VARIABLES
      .map((name) => `[ -z "\${${name}+set}" ] || { export ${SAVED_PREFIX}${name}="$${name}" && unset ${name}; }`)
      .join("\n"),
    START_VARIABLES: Object.entries(START_VARIABLES).map(([name, value]) => `${name}=${value}`).join(" "),
    DENO_FLAGS: DENO_FLAGS.join(" "),
    LAUNCHER_VARIABLE,
    IMPORT_MAP,
    ENTRY,
    // As wide as its final value, so that filling it in moves nothing.
    PAYLOAD_START: "00000",
  };
  const template = Deno.readTextFileSync(join(import.meta.dirname!, "build/launcher.sh"));
  const fill = (): string => template.replace(/\{\{(\w+)\}\}/g, (_, name) => String(blanks[name]));
  blanks.PAYLOAD_START = String(new TextEncoder().encode(fill()).length + 1).padEnd(5);
  return fill();
}

function megabytes(paths: string[]): number {
  return Math.ceil(paths.reduce((total, path) => total + Deno.statSync(path).size, 0) / 1e6);
}
