import { relative, resolve } from "node:path";
import type { Binding, Manifest } from "../../core/authority/manifest/manifest.ts";
import { findProgram } from "../files/find_program.ts";
import { type HandlerEntry, manifestFolder, workingFolder } from "./handler_entry.ts";
import { infoOf, isFile } from "../files/paths.ts";
import { openingOf } from "./runtime_paths.ts";

/** `message` completes a sentence that starts with the tool's name. `field` is a path under `handler`. */
type StartError = [message: string, help: string, ...field: (string | number)[]];

/** The program that a binding's command names: a path from the manifest, or a name on Touba's PATH. */
export function programOf(manifest: Manifest, { handler: { command } }: Binding): string | undefined {
  return /[\\/]/.test(command) ? resolve(manifestFolder(manifest), command) : findProgram(command);
}

/**
 * Why a binding's process could not start, as far as the disk shows. If `isSupervised`, the program is Touba's Deno.
 */
export function startError(
  manifest: Manifest,
  binding: Binding,
  entry: HandlerEntry | undefined,
  isSupervised: boolean,
): StartError | undefined {
  if (!infoOf(workingFolder(manifest, binding))?.isDirectory) {
    return ["has a cwd that is not a folder", "cwd is relative to the manifest", "cwd"];
  }
  if (entry && !isFile(entry.path)) {
    const message = `is ${relative(manifestFolder(manifest), entry.path)}, and there is no such file`;
    const help =
      "fix the path, which is relative to the manifest or to cwd, or write the file with: touba handler stub";
    return entry.argIndex < 0 ? [message, help, "command"] : [message, help, "args", entry.argIndex];
  }
  return isSupervised ? undefined : commandError(binding.handler.command, programOf(manifest, binding));
}

function commandError(command: string, program: string | undefined): StartError | undefined {
  const info = program === undefined ? undefined : infoOf(program);
  if (!info?.isFile) {
    const help = /\s/.test(command)
      ? "no shell reads the command: put the program in command, and the rest in args"
      : "install it, or give its path; touba doctor shows what this machine has";
    return [`needs ${command}, which was not found`, help, "command"];
  }
  if (Deno.build.os === "windows") return undefined;
  if ((info.mode! & 0o111) === 0) {
    const help = "allow it with chmod +x, or put its interpreter in command and the file in args";
    return [`needs ${command}, which is not executable`, help, "command"];
  }
  if (/^(\uFEFF#!|#![^\n]*\r\n)/.test(openingOf(program!))) {
    const help = "save it with LF line ends and no BOM, or put its interpreter in command and the file in args";
    return [`needs ${command}, whose #! line has a BOM or ends with CRLF`, help, "command"];
  }
  return undefined;
}
