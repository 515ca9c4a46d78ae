export type StopReason =
  | "explicit_stop"
  | "human_approval_rejected"
  | "human_approval_expired"
  | "human_approval_pending"
  | "user_input_pending"
  | "wait_pending";

export type CancelReason = "cancelled" | "timeout";

const PAUSES = { approval: "human_approval_pending", interaction: "user_input_pending", wait: "wait_pending" } as const;

/** Ends a run that has not failed. It is not a `ToubaError`, so that `on failure` cannot catch it. */
export class Halt extends Error {
  constructor(readonly status: "stopped" | "cancelled", readonly reason: StopReason | CancelReason) {
    super(reason);
  }

  static pauseFor({ kind }: { kind: keyof typeof PAUSES }): Halt {
    return new Halt("stopped", PAUSES[kind]);
  }

  get isPause(): boolean {
    return isPause(this.reason);
  }
}

export function isPause(reason: string): boolean {
  return Object.values<string>(PAUSES).includes(reason);
}
