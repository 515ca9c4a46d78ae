/** What `init` adds to Git's own files. They need not be UTF-8, so every byte that is there is kept as it is. */

import { Buffer } from "node:buffer";
import { readBytes } from "../../platform/files/file_digest.ts";
import { statIfPresent } from "../../platform/files/write_file.ts";
import type { FileChange } from "./change.ts";

const BOM = /^\xef\xbb\xbf/;
const UTF_16_BOM = /^(\xff\xfe|\xfe\xff)/;

const LINE_ENDS = "# A lock pins bytes, so a checkout must not rewrite line ends.\n* text=auto eol=lf\n";

/** Appends the patterns that a `.gitignore` lacks, since without them secrets would be committed. */
export function ignoreChanges(path: string, patterns: string[]): FileChange[] {
  return edit(path, (before) => {
    const bare = (line: string): string => line.replace(BOM, "").trimEnd().replace(/^\/|\/$/g, "");
    const missing = patterns.filter((pattern) => !before.split("\n").map(bare).includes(bare(pattern)));
    if (missing.length === 0) return before;
    const newline = before.includes("\r\n") ? "\r\n" : "\n";
    return before + (/[^\n]$/.test(before) ? newline : "") + missing.map((pattern) => pattern + newline).join("");
  });
}

/** Adds the rule on line endings. It goes first, so that any of the project's own rules overrides it. */
export function attributeChanges(path: string): FileChange[] {
  return edit(path, (before) => {
    const rest = before.replace(BOM, "");
    if (/^\*\s.*(eol=|-text|binary)/m.test(rest)) return before;
    if (UTF_16_BOM.test(before)) return `${before}\n${LINE_ENDS}`;
    return before.slice(0, before.length - rest.length) + LINE_ENDS + rest;
  });
}

/** `rewrite` sees one character for each byte. */
function edit(path: string, rewrite: (before: string) => string): FileChange[] {
  const exists = statIfPresent(path) !== undefined;
  const before = exists ? Buffer.from(readBytes(path)).toString("latin1") : "";
  const after = rewrite(before);
  if (after === before) return [];
  const details = UTF_16_BOM.test(before) ? ["lines that Git can read: the rest is UTF-16, so save it as UTF-8"] : [];
  return [{ action: exists ? "update" : "create", path, text: Buffer.from(after, "latin1"), details }];
}
