/** Touba and the watcher exchange these as lines of JSON. */

export type Limit = "max_memory_mb" | "max_processes";
export type Limits = Record<Limit, number>;

export const INTERVAL_MS = 200;

/** With limits, the watch on `root` and its descendants begins. Without, it ends, and the watcher reports on it. */
export interface Order {
  root: number;
  limits?: Limits;
}

export interface WatcherReport {
  root: number;
  exceeded?: Limit;
}
