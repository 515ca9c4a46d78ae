/** One encoding of a secret to look for. Any of its characters may also be percent-encoded or JSON-escaped. */
export interface Needle {
  handle: string;
  kind: "plain" | "base64" | "hex";
  form: string;
}

export function needlesOf(handle: string, secret: string): Needle[] {
  const bytes = new TextEncoder().encode(secret);
  return [
    { handle, kind: "plain", form: secret },
    { handle, kind: "hex", form: bytes.toHex() },
    ...[...base64Cores(bytes)].map((form): Needle => ({ handle, kind: "base64", form })),
  ];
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
