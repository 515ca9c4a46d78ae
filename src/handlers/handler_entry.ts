import { dirname, resolve } from "node:path";
import type { Binding, Manifest } from "../authority/manifest.ts";
import { isFile } from "./paths.ts";

export interface HandlerEntry {
  /** Absolute. The file may be missing. */
  path: string;
  /** Its index in `handler.args`, or -1 when the command is itself the handler. */
  argIndex: number;
}

const SCRIPT = /\.([cm]?[jt]sx?|py|rb|sh|php|pl|lua|jar)$/;

/** Flags whose value is a file, and is not the program. */
const PRELOADS = ["--import", "--require", "-r", "--loader", "--env-file", "--config"];

/** The file that a binding runs, when its command line names one. */
export function handlerEntry(manifest: Manifest, binding: Binding): HandlerEntry | undefined {
  const { command, args } = binding.handler;
  const cwd = workingFolder(manifest, binding);
  const argIndex = args.findIndex((arg, index) => {
    if (arg.startsWith("-") || PRELOADS.includes(args[index - 1] ?? "")) return false;
    if (command === "deno") return index > 0 || arg !== "run";
    return (SCRIPT.test(arg) && !/^-[ce]$/.test(args[index - 1] ?? "")) || isFile(resolve(cwd, arg));
  });
  if (argIndex >= 0) return { path: resolve(cwd, args[argIndex]!), argIndex };
  return /[\\/]/.test(command) ? { path: resolve(manifestFolder(manifest), command), argIndex: -1 } : undefined;
}

export function manifestFolder(manifest: Manifest): string {
  return dirname(resolve(manifest.file));
}

export function workingFolder(manifest: Manifest, { handler }: Binding): string {
  return resolve(manifestFolder(manifest), handler.cwd ?? ".");
}
