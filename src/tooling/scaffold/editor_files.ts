/** What an editor needs to check a project with nothing installed: the SDK's types, the runtime's, and JSON Schemas. */

import { rmSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import { sha256 } from "../../core/digest.ts";
import { fileError } from "../../platform/files/file_error.ts";
import { isFile } from "../../platform/files/paths.ts";
import { readTextIfPresent } from "../../platform/files/read_text.ts";
import { prettyJson, replaceFile } from "../../platform/files/write_file.ts";
import type { HandlerCommand, Project } from "../../platform/project/project_file.ts";
import { OWN_DENO, SDK_EXPORTS } from "../../platform/sandbox/own_files.ts";

/** These files depend on the version of Touba in use, so they are generated and not committed. */
const FOLDER = ".touba/editor";
const STAMP = `${FOLDER}/stamp`;
const RUNTIME_TYPES = `${FOLDER}/runtime.d.ts`;

/** Untyped until the project installs @types/node, whose own declarations then win. */
const NODE_MODULES = 'declare module "node:*";\n';

/** Deno takes these from Node's types, and so leaves them out of its own. */
const TIMERS = ["Timeout", "Interval"].map((kind) =>
  `declare function set${kind}(callback: (...values: any[]) => void, ms?: number, ...values: any[]): number;\n` +
  `declare function clear${kind}(timer?: number): void;\n`
).join("");

export function usesEditorFiles({ schema }: Project): boolean {
  return schema === schemaReference("project");
}

/** Whether the project uses the editor files and does not have them yet, as in a fresh clone. */
export function lacksEditorFiles(project: Project): boolean {
  return usesEditorFiles(project) && !isFile(join(project.root, STAMP));
}

/** The `$schema` for a file. `root` is the path from that file's folder to the project's. */
export function schemaReference(name: string, root = "."): string {
  return `${root}/${FOLDER}/${name}.schema.json`;
}

/** The committed files that point an editor at the derived ones, by name. */
export function editorSettings(command: HandlerCommand): Record<string, string> {
  const imports = Object.entries(SDK_EXPORTS).map((
    [name, file],
  ) => [`@touba/sdk${name.slice(1)}`, `./${FOLDER}/sdk/${file}`]);
  const tsconfig = {
    compilerOptions: {
      strict: true,
      noEmit: true,
      checkJs: true,
      skipLibCheck: true,
      allowImportingTsExtensions: true,
      target: "esnext",
      module: "preserve",
      moduleDetection: "force",
      lib: command === "node" ? ["esnext", "dom"] : ["esnext"],
      // A Node project has the SDK in node_modules.
      ...command !== "node" && { paths: Object.fromEntries(imports.map(([name, file]) => [name, [file]])) },
    },
    include: ["handlers", "tests", "*.ts", RUNTIME_TYPES],
  };
  // Deno reads tsconfig.json too, unless deno.json has compiler options.
  const deno = { imports: Object.fromEntries(imports), compilerOptions: { strict: true }, exclude: [".touba"] };
  return { "tsconfig.json": prettyJson(tsconfig), ...command === "deno" && { "deno.json": prettyJson(deno) } };
}

export async function refreshEditorFiles(project: Project, schemas: Record<string, object>): Promise<void> {
  const { sdkTypes } = await import("./install_sdk.ts");
  const files = new Map([
    ...Object.entries(sdkTypes()).map(([name, text]) => [`${FOLDER}/sdk/${name}`, text] as const),
    ...Object.entries(schemas).map(([name, schema]) =>
      [posix.normalize(schemaReference(name)), prettyJson(schema)] as const
    ),
  ]);
  const stampFile = join(project.root, STAMP);
  const stamp = await sha256(JSON.stringify([...files, project.handlerCommand, Deno.version.deno]));
  if (readTextIfPresent(stampFile) === stamp) return;
  files.set(RUNTIME_TYPES, NODE_MODULES + (project.handlerCommand === "node" ? "" : TIMERS + await denoTypes()));
  try {
    rmSync(dirname(stampFile), { recursive: true, force: true });
  } catch (thrown) {
    throw fileError(thrown, "write", dirname(stampFile));
  }
  for (const [name, text] of files) replaceFile(join(project.root, name), text);
  replaceFile(stampFile, stamp);
}

async function denoTypes(): Promise<string> {
  const env = { DENO_NO_UPDATE_CHECK: "1" };
  const { stdout } = await new Deno.Command(OWN_DENO, { args: ["types"], env, stdin: "null" }).output();
  // They name libraries that only Deno's own checker has.
  return new TextDecoder().decode(stdout).replace(/^\/\/\/ <reference .*\n/gm, "");
}
