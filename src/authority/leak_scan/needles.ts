/** One spelling of a secret to look for. Any of its units may also be percent-encoded or JSON-escaped. */
export interface Needle {
  handle: string;
  kind: "text" | "base64" | "hex";
  /** UTF-8 bytes, or for the spelling in `\u` escapes, UTF-16 code units. */
  units: ArrayLike<number>;
}

const encoder = new TextEncoder();

export function needlesOf(handle: string, secret: string): Needle[] {
  const bytes = encoder.encode(secret);
  const needles: Needle[] = [
    { handle, kind: "text", units: bytes },
    { handle, kind: "hex", units: encoder.encode(bytes.toHex()) },
    ...[...base64Cores(bytes)].map((core): Needle => ({ handle, kind: "base64", units: encoder.encode(core) })),
  ];
  if (bytes.length !== secret.length) {
    needles.push({ handle, kind: "text", units: secret.split("").map((unit) => unit.charCodeAt(0)) });
  }
  return needles;
}

/** For each alignment and alphabet, the characters that depend on these bytes alone, whatever surrounds them. */
function base64Cores(bytes: Uint8Array): Set<string> {
  const cores = new Set<string>();
  for (const shift of [0, 1, 2]) {
    const shifted = new Uint8Array(shift + bytes.length);
    shifted.set(bytes, shift);
    for (const alphabet of ["base64", "base64url"] as const) {
      cores.add(shifted.toBase64({ alphabet }).slice(Math.ceil(shift * 8 / 6), Math.floor(shifted.length * 8 / 6)));
    }
  }
  return cores;
}
