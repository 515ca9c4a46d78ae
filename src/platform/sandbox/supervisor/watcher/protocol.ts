/** Touba and the watcher exchange these as lines of JSON. */

export type Limit = "max_memory_mb" | "max_processes";
export type Limits = Record<Limit, number>;

export const INTERVAL_MS = 200;

/** With `limits`, starts watching `root` and its descendants. Without, stops watching and asks for a final report. */
export interface Order {
  root: number;
  limits?: Limits;
}

export interface WatcherReport {
  root: number;
  exceeded?: Limit;
}

/** Returns a function that takes the chunks of a stream, and passes on the message of each whole line. */
export function messageReader<Message>(take: (message: Message) => void): (chunk: Uint8Array) => void {
  let unread = "";
  return (chunk) => {
    const lines = (unread + new TextDecoder().decode(chunk)).split("\n");
    unread = lines.pop()!;
    for (const line of lines) take(JSON.parse(line));
  };
}
