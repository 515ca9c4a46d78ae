import { fileDigest } from "../files/file_digest.ts";
import { infoOf } from "../files/paths.ts";

/**
 * Deno gives the change time in whole seconds, so a file written this recently could change again with the same time.
 */
const SETTLING_MS = 1100;

/** Hashes each file once, and again only when its size or times have changed. */
export class HashedFiles {
  readonly #known = new Map<string, { signature: string | undefined; digest: string | undefined }>();

  /** `undefined` when the file does not exist. */
  async digestOf(path: string): Promise<string | undefined> {
    const known = this.unmovedDigest(path);
    if (known !== undefined) return known;
    // Taken first, so that a write during the reading shows at the next check.
    const signature = signatureOf(path);
    const digest = await fileDigest(path);
    this.#known.set(path, { signature, digest });
    return digest;
  }

  /** The last digest, if the file shows no sign of change since. */
  unmovedDigest(path: string): string | undefined {
    const known = this.#known.get(path);
    return known?.signature !== undefined && known.signature === signatureOf(path) ? known.digest : undefined;
  }
}

/** The signature includes the change time, because a writer can reset the modification time. */
function signatureOf(path: string): string | undefined {
  const info = infoOf(path);
  const changedAt = (info?.ctime ?? info?.mtime)?.getTime();
  if (!info || changedAt === undefined || Date.now() - changedAt < SETTLING_MS) return undefined;
  return `${info.size} ${info.ino} ${info.mtime?.getTime()} ${changedAt}`;
}
