/** What a file holds before a call replaces it, for the person who is asked to approve that call. */

import { closeSync, constants, fstatSync, lstatSync, openSync, readSync } from "node:fs";
import { isAbsolute } from "node:path";
import type { Ref, Tool } from "../core/air/model.ts";
import { nameOf } from "../core/air/refs.ts";
import { isClean } from "../core/authority/leaks/leaks.ts";
import { kindOfName } from "../core/authority/rules/places.ts";
import { ToubaError } from "../core/errors/touba_error.ts";
import { isObject } from "../core/json/is_object.ts";
import { isWithin, realPath } from "../platform/files/paths.ts";
import { checkSandbox } from "../platform/sandbox/plan_sandbox.ts";
import type { OpenHost } from "./open_host.ts";

const MAX_BYTES = 512 * 1024;

export interface FileWrite {
  tool: Ref;
  path: string;
  content: string;
}

export type FileBefore = { text: string } | "absent" | "too_large" | "not_text" | "holds_secret";

/**
 * Recognises a call that replaces a whole file. It must have exactly two arguments, since a third, such as a mode,
 * could change its meaning. The path must be absolute, since each server resolves relative paths in its own way.
 */
export function fileWriteOf(tool: Ref, args: unknown): FileWrite | undefined {
  if (!/^(write|overwrite|create|save|put)/i.test(nameOf(tool)) || !isObject(args)) return undefined;
  const byKind = (kind: string): unknown => Object.entries(args).find(([name]) => kindOfName(name) === kind)?.[1];
  const [path, content] = [byKind("path"), byKind("content")];
  if (Object.keys(args).length !== 2 || typeof path !== "string" || typeof content !== "string") return undefined;
  return isAbsolute(path) && !path.includes("\0") && !path.split(/[\\/]/).includes("..")
    ? { tool, path, content }
    : undefined;
}

/** Returns `undefined` unless the tool's own process could both read and write the file. */
export function fileBefore(host: OpenHost, { tool, path }: FileWrite, initiator?: string): FileBefore | undefined {
  const real = realPath(path);
  if (!isInScope(host, tool, real)) return undefined;
  const before = read(real);
  return typeof before === "object" && !isClean(host.secrets, before.text, initiator) ? "holds_secret" : before;
}

function isInScope({ program, bound, site }: OpenHost, ref: Ref, real: string): boolean {
  const [tool, binding] = [program.find(ref) as Tool | undefined, bound?.manifest.value.bindings.get(ref)];
  if (!bound || !tool || !binding || real.split(/[\\/]/).some((name) => name.startsWith(".env"))) return false;
  try {
    const { layers, scopes, protections } = checkSandbox({ ...site, manifest: bound.manifest, tool, binding });
    const isIn = (paths: string[]): boolean => paths.some((scope) => isWithin(realPath(scope), real));
    // In the OS sandbox alone, whatever can be written can be read.
    const isReadable = layers.includes("permissions") ? isIn(scopes.read_paths) : layers.includes("os");
    return isReadable && isIn(scopes.write_paths) && !protections.againstReading(real);
  } catch (thrown) {
    if (thrown instanceof ToubaError) return false;
    throw thrown;
  }
}

/** The server may be changing its folder meanwhile, so this checks the file it opened, and never blocks on a pipe. */
function read(real: string): FileBefore | undefined {
  let file: number;
  try {
    file = openSync(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  } catch (thrown) {
    return (thrown as { code?: string }).code === "ENOENT" ? "absent" : undefined;
  }
  try {
    const opened = fstatSync(file);
    const named = realPath(real) === real ? lstatSync(real, { throwIfNoEntry: false }) : undefined;
    if (!opened.isFile() || named?.ino !== opened.ino || named.dev !== opened.dev) return undefined;
    if (opened.size > MAX_BYTES) return "too_large";
    const buffer = new Uint8Array(opened.size);
    const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(buffer.subarray(0, readSync(file, buffer)));
    return text.includes("\0") || text.includes("\ufffd") ? "not_text" : { text };
  } finally {
    closeSync(file);
  }
}
