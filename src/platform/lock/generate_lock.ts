import { relative } from "node:path";
import { serverOf } from "../../core/authority/servers/server_refs.ts";
import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { exists, isFile } from "../files/paths.ts";
import type { FoundCode } from "./find_code.ts";
import type { LockFile } from "./lock_file.ts";
import { lockedBindings, ownerName } from "./locked_bindings.ts";
import { type LockSubject, survey } from "./survey.ts";

const LIST_IT = "list its files under handler_package.files in its binding";

/** Generates a lock that awaits review, with a warning for whatever it could not lock. */
export async function generateLock(subject: LockSubject): Promise<{ lock: LockFile; warnings: Diagnostic[] }> {
  const { contents, found } = await survey(subject);
  const diagnostics = [...found].flatMap(([owner, code]) => gapsOf(subject, owner, code));
  const [first, ...others] = diagnostics.filter(({ severity }) => severity === "error");
  if (first) throw ToubaError.of(first, others);
  const warnings = new Map(diagnostics.map((warning) => [JSON.stringify(warning), warning]));
  return { lock: { ...contents, review: { status: "pending" } }, warnings: [...warnings.values()] };
}

function gapsOf({ manifest, provider }: LockSubject, owner: string, code: FoundCode | undefined): Diagnostic[] {
  const binding = lockedBindings(manifest).get(owner);
  const name = binding ? ownerName(owner) : "the decision provider";
  const server = binding && serverOf(binding);
  const path = server === undefined ? ["bindings", owner] : ["servers", server];
  const place = binding ? manifest.placeOf([...path, "handler"]) : { file: provider! };
  if (!code && binding?.handler.kind === "mcp") {
    if (binding.handler.url !== undefined) return [];
    const message = server === undefined
      ? `${name} is an MCP server with no local file: its command and tool_digest are locked, its code is not`
      : `${name} has no local file: its command and pins are locked, its code is not`;
    return [{ severity: "warning", code: "CodeNotLocked", message, help: `install a copy, and ${LIST_IT}`, place }];
  }
  if (!code) {
    const help = binding ? `write the file that its command starts, or ${LIST_IT}` : "check its path";
    return [{ severity: "error", code: "HandlerMissing", message: `${name} has no file to lock`, help, place }];
  }
  const absent = [...code.files, ...code.artifacts].filter((file) => !isFile(file));
  const gaps = [...absent, ...exists(code.root) ? [] : [code.root]].map((file): Diagnostic => ({
    severity: "error",
    code: "HandlerMissing",
    message: `${name} lists ${relative(".", file)}, which ${exists(file) ? "is not a file" : "does not exist"}`,
    help: "correct handler_package; its paths are relative to the manifest",
    place: manifest.placeOf([...path, "handler_package"]),
  }));
  if (code.sdk?.length === 0) {
    const message = `${name} imports @touba/sdk, which is not installed`;
    gaps.push({ severity: "error", code: "ToolHandlerSdkMissing", message, help: "run: touba sdk install", place });
  }
  return gaps.concat(code.unfollowed.map(({ file, line }) => ({
    severity: "warning",
    code: "CodeNotLocked",
    message: "this import cannot be followed without running the code, so what it loads may not be locked",
    help: binding ? `write it as a literal relative path, or ${LIST_IT}` : "write it as a literal relative path",
    place: { file: relative(".", file), line },
  })));
}
