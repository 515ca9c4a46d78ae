import * as v from "valibot";
import { canonicalDigest } from "../../core/json/canonical_digest.ts";
import { readJson } from "../files/read_json.ts";
import type { JsonDocument } from "../../core/json/jsonc.ts";
import { nonEmptyText, object, oneOf } from "../../core/json/shape.ts";

export const LOCK_VERSION = "touba-lock-v1";

const digest = object({ kind: oneOf(["sha256"]), value: v.pipe(v.string(), v.regex(/^[0-9a-f]{64}$/, "a SHA-256")) });
const fileEntry = object({ path: nonEmptyText, digest });

/** A handler's or a provider's code. All is null for an MCP server that has no local file. */
const code = {
  path: v.nullable(nonEmptyText),
  digest: v.nullable(digest),
  sdk: v.nullable(object({ digest, files: v.array(fileEntry) })),
  handler_package: v.nullable(object({
    name: v.nullable(v.string()),
    version: v.nullable(v.string()),
    package_root: nonEmptyText,
    entrypoint: nonEmptyText,
    files: v.array(fileEntry),
    dependency_artifacts: v.array(fileEntry),
  })),
};

const lockFile = object({
  lock_schema_version: oneOf([LOCK_VERSION]),
  air: fileEntry,
  manifest: fileEntry,
  /** The MCP servers' pins. The digest is of their parsed value, so reformatting the file does not count as drift. */
  pins: v.optional(fileEntry),
  handlers: v.array(object({
    tool_ref: nonEmptyText,
    command: nonEmptyText,
    args: v.array(v.string()),
    cwd: nonEmptyText,
    ...code,
  })),
  provider: v.nullish(object(code), null),
  review: object({
    status: oneOf(["pending", "approved"]),
    approved_by: v.optional(nonEmptyText),
    approved_at: v.optional(nonEmptyText),
    contents_digest: v.optional(digest),
  }),
});

/** Paths in a lock are relative to it. */
export type LockFile = v.InferOutput<typeof lockFile>;
export type LockContents = Omit<LockFile, "review">;
export type LockedCode = NonNullable<LockFile["provider"]>;
export type FileEntry = v.InferOutput<typeof fileEntry>;
export type Digest = v.InferOutput<typeof digest>;

export function readLockFile(file: string): JsonDocument<LockFile> {
  return readJson(file, lockFile, "InvalidSupplyChainLock");
}

export function asDigest(value: string): Digest {
  return { kind: "sha256", value };
}

/** What an approval covers, so that a merge or an edit cannot slip other digests under it. */
export async function contentsDigest({ air, manifest, handlers, provider, pins }: LockContents): Promise<Digest> {
  return asDigest(await canonicalDigest([air, manifest, handlers, provider, ...pins ? [pins] : []]));
}

/** Approving always records the digest of the contents, so an approval that lacks one has been edited too. */
export async function reviewStateOf(lock: LockFile): Promise<"pending" | "approved" | "edited"> {
  const { status, contents_digest } = lock.review;
  if (status === "pending") return "pending";
  return contents_digest?.value === (await contentsDigest(lock)).value ? "approved" : "edited";
}
