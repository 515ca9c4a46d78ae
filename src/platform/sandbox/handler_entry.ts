import { dirname, resolve } from "node:path";
import type { Binding, Manifest } from "../../core/authority/manifest/manifest.ts";
import { CLIENT_FOLDER } from "../../core/authority/manifest/placeholders.ts";
import { absolutePath } from "../files/absolute_path.ts";
import { exists, isFile } from "../files/paths.ts";

export interface HandlerEntry {
  /** Absolute. The file may be missing. */
  path: string;
  /** Its index in `handler.args`, or -1 when the command is itself the handler. */
  argIndex: number;
}

const SCRIPT = /\.([cm]?[jt]sx?|py|rb|sh|php|pl|lua|jar)$/;

export const PYTHON = /(^|[\\/])python[\d.]*(\.exe)?$/;

/** Flags whose value is not the program's file. */
const TAKES_VALUE = ["--import", "--require", "-r", "--loader", "--env-file", "--config", "-c", "-e"];

/** The file that a binding runs, when its command line names one. */
export function handlerEntry(manifest: Manifest, binding: Binding): HandlerEntry | undefined {
  const { command, args } = binding.handler;
  const cwd = workingFolder(manifest, binding);
  if (PYTHON.test(command) && args[0] === "-m" && args[1]) return pythonModule(cwd, args[1]);
  const operands = args
    .map((arg, argIndex): HandlerEntry => ({ path: resolve(cwd, arg), argIndex }))
    .filter(({ argIndex }) => !args[argIndex]!.startsWith("-") && !TAKES_VALUE.includes(args[argIndex - 1] ?? ""));
  if (command === "deno" && binding.handler.kind === "process") return operands[args[0] === "run" ? 1 : 0];

  // A later operand counts only if the file exists, since it may be elsewhere, as in `docker run image main.py`.
  const script = operands.find(({ path }, index) => SCRIPT.test(path) && (index === 0 || isFile(path)));
  if (script) return script;
  if (/[\\/]/.test(command)) return { path: resolve(manifestFolder(manifest), command), argIndex: -1 };
  return operands.slice(0, 1).find(({ path }) => isFile(path));
}

/** A module whose package is not in `cwd` is an installed one. */
function pythonModule(cwd: string, name: string): HandlerEntry | undefined {
  const parts = name.split(".");
  const base = resolve(cwd, ...parts);
  const file = [`${base}.py`, resolve(base, "__main__.py")].find(isFile);
  const isOwn = file !== undefined || (parts.length > 1 && exists(resolve(cwd, parts[0]!)));
  return isOwn ? { path: file ?? `${base}.py`, argIndex: 1 } : undefined;
}

export function manifestFolder(manifest: Manifest): string {
  return dirname(absolutePath(manifest.file));
}

export function workingFolder(manifest: Manifest, { handler }: Binding): string {
  return handler.cwd === CLIENT_FOLDER ? Deno.cwd() : resolve(manifestFolder(manifest), handler.cwd ?? ".");
}

/** Where a script's test belongs. For a file in any other language, it returns the file's own path. */
export function testPathOf(entry: string): string {
  return entry.replace(/\.[cm]?[jt]s$/, ".test$&").replace(/\.py$/, "_test.py");
}
