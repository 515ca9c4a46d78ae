/**
 * Frames mark what a handler says to Touba, so that other output on stdout cannot be mistaken for it. A frame is one
 * line: the random marker that Touba chose for this process, one character for the frame's kind, and its text.
 */

export const MARKER_VARIABLE = "TOUBA_FRAME_MARKER";
export const KEEP_ALIVE_VARIABLE = "TOUBA_KEEP_ALIVE";
export const PARENT_VARIABLE = "TOUBA_PARENT_PID";
export const ENTRY_VARIABLE = "TOUBA_HANDLER_URL";
/** Set under `--handler-logs`, when the operator reads what a handler prints. */
export const LOGS_VARIABLE = "TOUBA_HANDLER_LOGS";

export const FRAME = {
  /** Touba's supervisor of `deno` handlers is up, and is about to load the handler. */
  started: ">",
  /** The handler has loaded, and waits for a request. */
  ready: "?",
  /** Part of a response, of which more follows. */
  part: "+",
  /** A response, or its last part. */
  response: "=",
  /** A `Fault`, as JSON. */
  fault: "!",
  /** The supervisor saw Deno refuse a connection to this host. */
  refused: "x",
} as const;

export type FrameKind = (typeof FRAME)[keyof typeof FRAME];

/**
 * A write of up to 4096 bytes to a pipe is atomic, so no other process can split it. This leaves room for the marker.
 */
const PART_BYTES = 4000;
const NEWLINE = 10;

const encoder = new TextEncoder();
const line = new Uint8Array(4096);

/** The buffer is reused, so `write` must be done with the bytes when it returns. */
export function writeFrame(write: (bytes: Uint8Array) => void, marker: string, kind: FrameKind, text = ""): void {
  // The leading newline ends any line that other output left unfinished.
  const start = encoder.encodeInto(`\n${marker}${kind}`, line).written;
  const room = line.subarray(start, start + PART_BYTES);
  let sent = 0;
  do {
    // The slice is one unit longer than can fit, so that it never ends the frame inside a surrogate pair.
    const { read, written } = encoder.encodeInto(text.slice(sent, sent + PART_BYTES + 1), room);
    sent += read;
    line[start - 1] = (sent < text.length ? FRAME.part : kind).charCodeAt(0);
    line[start + written] = NEWLINE;
    write(line.subarray(0, start + written + 1));
  } while (sent < text.length);
}
