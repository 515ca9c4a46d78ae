import { resolve } from "node:path";
import { manifestDiff } from "../../core/authority/diff/manifest_diff.ts";
import type { Change } from "../../core/authority/diff/rules.ts";
import type { Manifest } from "../../core/authority/manifest/manifest.ts";
import { isWithin, realPath } from "../files/paths.ts";
import { manifestFolder } from "../sandbox/handler_entry.ts";

/**
 * Paths in the old manifest are resolved from the new one's folder, since it is usually a copy from version control.
 */
export function compareManifests(before: Manifest, after: Manifest): Change[] {
  const folder = manifestFolder(after);
  return manifestDiff(before, after, {
    contains(...written): boolean {
      const [outer, inner] = written.map((path) => resolve(folder, path)) as [string, string];
      // A listed symbolic link grants access to its target, so the resolved paths are compared too.
      return isWithin(outer, inner) && isWithin(realPath(outer), realPath(inner));
    },
  });
}
