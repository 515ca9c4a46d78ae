/** The step of a round that reaches the handler. Whatever it waits for, every check holds at the moment of sending. */

import { type NetworkRefusal, withRefusals } from "../../authority/grants/network_refusal.ts";
import { remoteUrlOf } from "../../authority/grants/permissions.ts";
import { collect } from "../../authority/grants/preflight.ts";
import { isMachineFault } from "../../errors/machine_fault.ts";
import { ToubaError } from "../../errors/touba_error.ts";
import { fromFailure, toFailure } from "../failure.ts";
import { outcomeKey } from "../journal_keys.ts";
import { type Admitted, isStillAdmitted } from "./admit.ts";
import { currentBinding, type Round } from "./call.ts";
import { type Outcome, validateReply } from "./outcome.ts";
import { withRetryTime } from "./retry.ts";
import { hasResolution, resolveByOperator } from "./settle.ts";
import { type Contract, contractOf } from "./verdict.ts";

/** An announced dispatch that has no outcome. Unless it is known to be `unsent`, it may have acted. */
interface Abandoned {
  abandoned: "send_again" | "ask_operator";
  unsent?: true;
}

const UNSENT: Abandoned = { abandoned: "send_again", unsent: true };

/**
 * Gets the round a process, before anything is announced, so that a call which only waited is never unknown. Gives
 * `false` if a secret was rotated meanwhile, since that process holds the old value.
 */
export async function reserve(round: Round, admitted: Admitted): Promise<boolean> {
  const reservation = admitted.handlers.reserve(admitted);
  if (!(reservation instanceof Promise)) {
    round.ready = { admitted, reservation };
    return true;
  }
  round.ready = { admitted, reservation: await reservation };
  round.call.run.clock.check();
  if (await isStillAdmitted(round.call, admitted)) return true;
  release(round);
  return false;
}

/** Gives back a process that the round did not use. */
export function release(round: Round): void {
  round.ready?.reservation.release();
  round.ready = undefined;
}

/** A read that the run's end cut short throws, so it leaves no record and a resume makes it again. */
export async function dispatchRead(round: Round): Promise<Outcome> {
  const { clock } = round.call.run;
  const outcome = await send(round);
  if (outcome === undefined) throw clock.signal.reason;
  if (outcome.effect === "unknown") clock.check();
  return outcome;
}

/** What came of an announced dispatch, or `undefined` when the call may go on to another round. */
export async function dispatchWrite(round: Round, contract: Contract): Promise<Outcome | undefined> {
  const { call, history } = round;
  const mayResend = contract === "idempotent_write" && contractOf(currentBinding(call)) === "idempotent_write";
  let machineFault: ToubaError | undefined;

  async function sendOrAbandon(): Promise<Outcome | Abandoned> {
    if (!round.ready) return { abandoned: mayResend ? "send_again" : "ask_operator" };
    try {
      // The announcement went to disk, which can take long.
      return await isStillAdmitted(call, round.ready.admitted) ? await send(round) ?? UNSENT : UNSENT;
    } catch (thrown) {
      if (!(thrown instanceof ToubaError)) throw thrown;
      if (!isMachineFault(thrown)) return { effect: "not_applied", failure: toFailure(thrown) };
      machineFault = thrown;
      return UNSENT;
    }
  }

  const outcome = await call.frame.journal.once(outcomeKey(round.key), sendOrAbandon, "machine");
  history.dispatches++;
  if (!("abandoned" in outcome)) return outcome;
  if (machineFault) {
    call.frame.forbidFallback();
    throw machineFault;
  }
  call.run.clock.check();
  if (outcome.abandoned === "send_again" && !hasResolution(round)) {
    history.mayHaveActed ||= !outcome.unsent;
    return undefined;
  }
  return await resolveByOperator(round);
}

/** Gives `undefined` if the run ended before the call was sent, and throws only if it was not sent. */
async function send(round: Round): Promise<Outcome | undefined> {
  const { run, site, tool } = round.call;
  const { admitted, reservation } = round.ready!;
  if (admitted.signal.aborted) return undefined;
  round.ready = undefined;
  const refusals: NetworkRefusal[] = [];
  admitted.onRefusedHost = (refusal) => {
    const payload = { tool_ref: tool.ref, host: refusal.host ?? null, reason: refusal.reason };
    run.trace.emit("network_access_refused", site, payload, `${round.number}:${refusals.push(refusal)}`);
  };

  const { askAboutHost } = run.host;
  admitted.askAboutHost = askAboutHost && ((endpoint) => askAboutHost(admitted, endpoint));

  const reply = await reservation.dispatch(admitted);
  if (reply.kind === "unsent" && admitted.signal.aborted) return undefined;
  if (reply.kind === "unsent" && isMachineFault(reply.error)) throw reply.error;
  if (reply.kind === "answered") run.clock.beginTurn();
  // A remote server's token may have been renewed for this very call. If the profile is now damaged, the old guard serves.
  if (remoteUrlOf(admitted.binding)) collect([], () => admitted.guard = run.host.secrets.current().guard);
  const outcome = validateReply(run.host, admitted, reply);
  if ("value" in outcome) return outcome;
  const failure = toFailure(withRefusals(fromFailure(outcome.failure), refusals));
  return withRetryTime(round, admitted.binding, { ...outcome, failure });
}
