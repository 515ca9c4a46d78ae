import { dirname, resolve } from "node:path";
import type { Ref } from "../../core/air/model.ts";
import type { Diagnostic } from "../../core/errors/diagnostic.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { statIfPresent } from "../files/write_file.ts";
import type { JsonDocument } from "../../core/json/jsonc.ts";
import type { LockedFile } from "../sandbox/plan_sandbox.ts";
import { fileDrift, findDrift, type LockedPath, lockedPathsOf } from "./drift.ts";
import { canonical } from "./folders.ts";
import { explainLineEnds } from "./line_ends.ts";
import { type LockedCode, type LockFile, readLockFile, reviewStateOf } from "./lock_file.ts";
import { lockedRef } from "./locked_bindings.ts";
import { type LockSubject, survey } from "./survey.ts";

/** A lock that matched every file when it was opened. */
export interface Lock {
  /** The absolute paths of all locked code. */
  files: string[];
  isApproved: boolean;
  filesOf(toolRef: Ref): LockedFile[];
  /** Checks a handler's files again, or the provider's. Returns `undefined` if none shows any sign of change. */
  check(toolRef: Ref | "provider"): Promise<void> | undefined;
}

/** Throws every drift at once. `strict` also demands an approved review. */
export async function openLock(options: LockSubject & { strict: boolean }): Promise<Lock> {
  const { path, strict } = options;
  if (strict && !statIfPresent(path)) {
    throw new ToubaError("SupplyChainLockRequired", `a supply-chain lock is required, and ${path} does not exist`, {
      help: "write it with touba supply-chain generate, review it, then run touba supply-chain approve",
    });
  }
  const document = readLockFile(path);
  const locked = document.value;
  const folder = dirname(canonical(path));
  const lockedProvider = locked.provider?.path ? resolve(folder, locked.provider.path) : undefined;
  const { contents, hashed } = await survey({ ...options, provider: options.provider ?? lockedProvider });
  const unreviewed = await reviewFault(document);
  const named = { lock: path, air: options.air.file, manifest: options.manifest.file };
  const drifts = await Promise.all(findDrift(named, locked, contents).map((each) => explainLineEnds(each, locked)));
  const [first, ...others] = [...drifts, ...strict && unreviewed ? [unreviewed] : []];
  if (first) throw ToubaError.of(first, others);

  const locate = (code: LockedCode): (LockedPath & LockedFile)[] =>
    [...lockedPathsOf(code).values()].map((each) => ({ ...each, file: resolve(folder, each.path) }));
  const byOwner = new Map(contents.handlers.map((handler) => [handler.tool_ref, locate(handler)]));
  if (contents.provider) byOwner.set("provider", locate(contents.provider));
  const all = [...byOwner.values()].flat();

  const filesOf = (toolRef: Ref): typeof all => byOwner.get(lockedRef(options.manifest, toolRef)) ?? [];

  async function rehash(moved: typeof all): Promise<void> {
    for (const each of moved) {
      const digest = await hashed.digestOf(each.file);
      if (digest !== each.digest) {
        throw ToubaError.of(await explainLineEnds(fileDrift(path, each, digest !== undefined), locked));
      }
    }
  }

  return {
    files: [...new Set(all.map(({ file }) => file))],
    isApproved: unreviewed === undefined,
    filesOf,
    check(toolRef): Promise<void> | undefined {
      const moved = filesOf(toolRef).filter(({ file, digest }) => hashed.unmovedDigest(file) !== digest);
      return moved.length > 0 ? rehash(moved) : undefined;
    },
  };
}

async function reviewFault({ file, value, placeOf }: JsonDocument<LockFile>): Promise<Diagnostic | undefined> {
  const state = await reviewStateOf(value);
  if (state === "approved") return undefined;
  return {
    severity: "error",
    code: "SupplyChainReviewMissing",
    message: state === "edited" ? `${file} was edited after its approval` : `${file} has not been approved`,
    help: `review it, then run: touba supply-chain approve --lock ${file} --by NAME`,
    place: placeOf(["review", "status"]),
  };
}
