import { dirname, join, resolve } from "node:path";
import { fileError } from "../files/file_error.ts";
import { isFile } from "./file_digest.ts";

/** `path` with the links above it resolved, so that it is spelt alike however a project was reached. */
export function canonical(path: string): string {
  const absolute = resolve(path);
  return join(realPathIfPresent(dirname(absolute)) ?? dirname(absolute), absolute.slice(dirname(absolute).length));
}

export function realPathIfPresent(path: string): string | undefined {
  try {
    return Deno.realPathSync(path);
  } catch {
    return undefined;
  }
}

/** The folders that hold `path`, nearest first. */
export function foldersAbove(path: string): string[] {
  const folder = dirname(path);
  return folder === path ? [] : [folder, ...foldersAbove(folder)];
}

/** The files below a folder, less hidden ones, installed packages and Python's caches. */
export function filesBelow(folder: string): string[] {
  try {
    return [...Deno.readDirSync(folder)]
      .filter(({ name }) => !name.startsWith(".") && name !== "node_modules" && name !== "__pycache__")
      .flatMap(({ name, isDirectory }) => isDirectory ? filesBelow(join(folder, name)) : join(folder, name))
      .filter(isFile)
      .sort();
  } catch (thrown) {
    throw fileError(thrown, "read", folder);
  }
}
