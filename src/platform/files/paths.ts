import { basename, dirname, isAbsolute, join, resolve, sep } from "node:path";

/** As many as the system itself follows. */
const MAX_LINKS = 40;

/** Whether `path` is `folder` or lies below it. Both are absolute. */
export function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** Where `path` leads once links are followed, even if nothing is there yet. */
export function realPath(path: string, linksLeft: number = MAX_LINKS): string {
  const real = attempt(() => Deno.realPathSync(path));
  if (real !== undefined || dirname(path) === path) return real ?? path;
  const folder = realPath(dirname(path), linksLeft);
  const target = linksLeft > 0 ? linkTarget(path) : undefined;
  return target === undefined ? join(folder, basename(path)) : realPath(resolve(folder, target), linksLeft - 1);
}

/** What the link at `path` says, if one is there. */
export function linkTarget(path: string): string | undefined {
  return attempt(() => Deno.readLinkSync(path));
}

/** The location of each symbolic link that the system follows when it resolves `path`. */
export function linksOn(path: string): string[] {
  const links: string[] = [];
  const names = path.split("/");
  let folder = "/";
  while (names.length > 0 && links.length < MAX_LINKS) {
    const next = join(folder, names.shift()!);
    const target = linkTarget(next);
    if (target === undefined) folder = next;
    else {
      links.push(next);
      names.unshift(...target.split("/"));
      if (isAbsolute(target)) folder = "/";
    }
  }
  return links;
}

/** `path`, then each folder above it. */
export function lineage(path: string): string[] {
  return dirname(path) === path ? [path] : [path, ...lineage(dirname(path))];
}

export function infoOf(path: string): Deno.FileInfo | undefined {
  return attempt(() => Deno.statSync(path));
}

export function exists(path: string): boolean {
  return infoOf(path) !== undefined;
}

export function isFile(path: string): boolean {
  return infoOf(path)?.isFile === true;
}

/** A path that this user cannot access counts as absent, since a handler runs as the same user. */
function attempt<Result>(look: () => Result): Result | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}
