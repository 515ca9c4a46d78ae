import * as v from "valibot";
import { sha256 } from "../../core/digest.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { parseJsonc } from "../../core/json/jsonc.ts";
import { checkShape, oneOf } from "../../core/json/shape.ts";
import { MAX_AIR_NESTING, MAX_VALUE_ITEMS } from "../../core/limits.ts";
import type { RunResult } from "../../core/runtime/result.ts";
import { readText } from "../files/read_text.ts";
import { prettyJson, replaceFile } from "../files/write_file.ts";
import type { StoredRun } from "./run_rows.ts";
import type { RunStore } from "./run_store.ts";

const CHECKPOINT_VERSION = "touba-checkpoint-v1";
const MISMATCH = "HumanApprovalCheckpointIntegrityMismatch";

const envelope = v.looseObject({
  checkpoint_version: oneOf([CHECKPOINT_VERSION]),
  run_id: v.string(),
  digest: v.string(),
});

/**
 * A single-use ticket to continue one paused run. It shows what is asked, while the run itself stays in the journal.
 */
export interface Checkpoint {
  file: string;
  runId: string;
  digest: string;
}

export async function writeCheckpoint(store: RunStore, file: string, result: RunResult): Promise<void> {
  const { run_id, pending_approvals, pending_interactions, trace } = result;
  const content = {
    checkpoint_version: CHECKPOINT_VERSION,
    run_id,
    air_digest: trace.run.air_digest,
    // Two pauses at the same question still give two different checkpoints.
    nonce: crypto.randomUUID(),
    pending_approvals,
    pending_interactions,
  };
  const digest = await sha256(JSON.stringify(content));
  const sql = "INSERT INTO checkpoints (run, digest) VALUES (?, ?)";
  await store.database.write("machine", sql, store.summary(run_id).id, digest);
  replaceFile(file, prettyJson({ ...content, digest }), { mode: 0o600 });
}

export async function readCheckpoint(file: string): Promise<Checkpoint> {
  const document = parseJsonc(readText(file), {
    file,
    code: MISMATCH,
    maxNesting: MAX_AIR_NESTING,
    maxValues: MAX_VALUE_ITEMS,
  });
  const { run_id } = checkShape(document, envelope, MISMATCH).value;
  const { digest, ...content } = document.value as Record<string, unknown>;
  if (digest !== await sha256(JSON.stringify(content))) throw altered(file);
  return { file, runId: run_id, digest };
}

/**
 * The file's own digest only detects damage. The journal is what authenticates a checkpoint, and knows if it was used.
 */
export function checkUnspent(store: RunStore, { id }: StoredRun, { file, digest }: Checkpoint): void {
  const sql = "SELECT consumed FROM checkpoints WHERE run = ? AND digest = ?";
  const row = store.database.get<{ consumed: number }>(sql, id, digest);
  if (!row) throw altered(file);
  if (!row.consumed) return;
  throw new ToubaError("HumanApprovalCheckpointAlreadyConsumed", `the run has already continued from ${file}`, {
    help: "a checkpoint serves once; touba runs show says where the run stands",
  });
}

export function journalMissing({ file }: Checkpoint): ToubaError {
  return new ToubaError("HumanApprovalCheckpointJournalMissing", `the journal does not hold the run of ${file}`, {
    help: "bring along the journal that the run started with, and name it with --state",
  });
}

function altered(file: string): ToubaError {
  return new ToubaError(MISMATCH, `${file} is not as Touba wrote it`, { help: "use the checkpoint unedited" });
}
