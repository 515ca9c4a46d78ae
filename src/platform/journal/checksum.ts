/** Only this much of a text is hashed, for speed. The rest of a very large result is covered only by its length. */
const MAX_COVERED = 1024 * 1024;

/** FNV-1a. SQLite has no checksum of its own, and a changed digit in a stored amount is still JSON. */
export function checksum(text: string): number {
  let hash = 0x811c9dc5 ^ text.length;
  const end = Math.min(text.length, MAX_COVERED);
  for (let index = 0; index < end; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash;
}
