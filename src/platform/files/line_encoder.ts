const BUFFER_BYTES = 32 * 1024;

const encoder = new TextEncoder();

/** Encodes one short text after another into the same buffer, since allocating one takes longer than the encoding. */
export class LineEncoder {
  readonly #buffer = new Uint8Array(BUFFER_BYTES);

  /** The bytes are good until the next call. */
  encode(text: string): Uint8Array {
    // No character takes more than three bytes a code unit.
    if (text.length * 3 > BUFFER_BYTES) return encoder.encode(text);
    return this.#buffer.subarray(0, encoder.encodeInto(text, this.#buffer).written);
  }
}
