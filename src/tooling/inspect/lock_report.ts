import { counted } from "../../core/counted.ts";
import { type FileEntry, type LockedCode, type LockFile, reviewStateOf } from "../../platform/lock/lock_file.ts";
import { type Cell, type InspectReport, type Phrase, toned } from "./report.ts";

/** Reports what a lock covers. `supply-chain validate` is what checks that the files still match. */
export async function lockReport(file: string, lock: LockFile): Promise<InspectReport> {
  const rows = lock.handlers.map((handler) =>
    codeRow([handler.tool_ref, toned("muted", `  ${[handler.command, ...handler.args].join(" ")}`)], handler)
  );
  if (lock.provider) rows.push(codeRow(["decision provider"], lock.provider));
  return {
    kind: "Lock",
    title: file,
    facts: [
      ["review", await reviewOf(lock)],
      ["program", formatEntry(lock.air)],
      ["manifest", formatEntry(lock.manifest)],
      ["drift", toned("muted", "not checked here: touba supply-chain validate does so")],
    ],
    tables: [{ heading: "Locked code", columns: ["For", "SHA-256 and file"], rows }],
  };
}

async function reviewOf(lock: LockFile): Promise<Phrase> {
  const state = await reviewStateOf(lock);
  if (state === "pending") return toned("refused", "pending: a strict run refuses it");
  if (state === "edited") return toned("refused", "edited after its approval: a strict run refuses it");
  const { approved_by, approved_at } = lock.review;
  return toned("plain", `approved${approved_by ? ` by ${approved_by}` : ""}${approved_at ? ` at ${approved_at}` : ""}`);
}

function codeRow(owner: Cell, { path, digest, sdk, handler_package: pack }: LockedCode): Cell[] {
  const files = [
    ...path && digest ? [{ path, digest }] : [],
    ...pack?.files ?? [],
    ...pack?.dependency_artifacts ?? [],
  ];
  const lines: Cell = [...new Set(files.map(formatEntry))];
  if (lines.length === 0) lines.push(toned("open", "no file: only its command line is pinned"));
  if (sdk) lines.push(formatEntry({ path: "the SDK", digest: sdk.digest }));
  if (sdk?.files.length) lines.push(toned("muted", `${counted(sdk.files.length, "installed SDK file")}`));
  if (pack?.name) lines.push(toned("muted", `package ${pack.name} ${pack.version ?? ""}`));
  return [owner, lines];
}

function formatEntry({ path, digest }: FileEntry): string {
  return `${digest.value.slice(0, 12)} ${path}`;
}
