import { moduleOf, nameOf } from "../../air/refs.ts";
import type { Report, Span } from "../report.ts";
import { withArticle } from "../wording.ts";
import { type CallableEntity, isDamaged } from "./entities.ts";

/** Reports a call that the caller has not declared, or that the callee does not allow. */
export function checkMayCall(caller: CallableEntity, callee: CallableEntity, span: Span, report: Report): void {
  if (callee.kind === "function") return;
  const [from, to] = [nameOf(caller.ref), nameOf(callee.ref)];
  if (caller.kind === "function") {
    const message = `a function calls only functions, and ${to} is ${withArticle(callee.kind)}`;
    return report.error(span, "FunctionNotPure", message, `make ${from} a skill`);
  }
  if (!caller.uses.has(callee) && !caller.syntax.unread.has(to)) {
    const message = `${from} calls ${to}, and does not list it in uses`;
    report.error(span, "CapabilityNotDeclaredInUses", message, `add to ${from}: uses ${to}`);
  }
  checkCalleeAllows(caller, callee, span, report);
}

/** Checks that an agent lists its caller, and that a tool's direct caller has the memory scopes that the tool uses. */
export function checkCalleeAllows(caller: CallableEntity, callee: CallableEntity, span: Span, report: Report): void {
  const [from, to] = [nameOf(caller.ref), nameOf(callee.ref)];
  if (callee.kind === "agent" && !callee.callers.has(caller.ref) && !callee.syntax.unread.has(from)) {
    const module = moduleOf(caller.ref) === moduleOf(callee.ref) ? "" : `${moduleOf(caller.ref)}.`;
    const help = caller.kind === "skill"
      ? `only a strategy or an agent may call an agent: make ${from} a strategy`
      : `if it should, add to ${to}: callable_by ${caller.kind} ${module}${from}`;
    report.error(span, "AgentCallerNotAllowed", `${to} does not allow ${from} to call it`, help);
  }
  if (callee.kind !== "tool" || isDamaged(caller)) return;
  for (const [key, { memory_ref, access }] of callee.memories) {
    if (caller.memories.has(key)) continue;
    const memory = nameOf(memory_ref);
    const message = `${to} may ${access} ${memory}, and its caller ${from} has no such scope`;
    report.error(span, "OwnerMemoryScopeMissing", message, `add to ${from}: memory ${memory} ${access}`);
  }
}
