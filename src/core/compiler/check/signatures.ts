import type { TypeRef } from "../../air/model.ts";
import { makeRef } from "../../air/refs.ts";
import type { Code } from "../../errors/codes.ts";
import type { Report } from "../report.ts";
import type { Token } from "../syntax/scanner.ts";
import type * as Tree from "../syntax/tree.ts";
import { isOneOf, listed } from "../wording.ts";
import { distinct } from "./distinct.ts";
import { type CallableEntity, type Entity, isDamaged, partNamed } from "./entities.ts";
import type { Namespace } from "./namespace.ts";
import { UNKNOWN } from "./types.ts";

const CALLER_KINDS = ["strategy", "agent"] as const;

/** Resolves all that a caller needs to know of a declaration, before any body is checked. */
export function resolveSignature(entity: CallableEntity, namespace: Namespace): void {
  const { syntax } = entity;
  for (const { name, type } of distinct(syntax.takes, "DuplicateDefinition", namespace.report).values()) {
    entity.takes.set(name.text, namespace.type(type));
    namespace.report.index?.define(name, entity.takes.get(name.text));
  }
  const mayHaveMeantOne = isDamaged(entity) || entity.kind === "function";
  entity.gives = syntax.gives ? namespace.type(syntax.gives) : mayHaveMeantOne ? UNKNOWN : null;
  for (const name of syntax.uses) {
    const target = namespace.callable(name);
    if (target) entity.uses.add(target);
  }
  for (const access of syntax.memories) resolveMemory(entity, access, namespace);
  for (const caller of syntax.callers) resolveCaller(entity, caller, namespace);
}

/** The type of the parameter that a `with` line names. If the callee has none of that name, the fault is reported. */
export function parameterType(callee: CallableEntity | undefined, name: Token, code: Code, report: Report): TypeRef {
  if (!callee) return UNKNOWN;
  const { takes, syntax } = callee;
  report.index?.refer(name, partNamed(callee, name.text));
  if (!takes.has(name.text) && !syntax.unread.has(name.text)) {
    const help = report.suggest(name.text, takes.keys()) ?? `it takes ${listed(takes.keys(), "and") || "nothing"}`;
    report.error(name, code, `${syntax.name.text} takes no ${name.text}`, help);
  }
  return takes.get(name.text) ?? UNKNOWN;
}

function resolveMemory(
  { kind, memories }: CallableEntity,
  { name, access: word }: Tree.Callable["memories"][number],
  namespace: Namespace,
): void {
  const is = (entity: Entity): entity is Entity => entity.kind === "memory";
  const memory = namespace.resolve(name, { noun: "memory", code: "UnknownMemoryReference", is });
  const access = word.text;
  if (access !== "read" && access !== "write") {
    const message = `a memory is opened to read or to write, and ${access} is neither`;
    return namespace.report.error(word, "InvalidMemoryAccess", message, "write read or write; for both, two lines");
  }
  if (!memory) return;
  const key = `${memory.ref} ${access}`;
  if (memories.has(key)) {
    const code = kind === "tool" ? "DuplicateToolMemoryAccess" : "DuplicateMemoryScope";
    namespace.report.error(name, code, `${name.text} ${access} is given twice`, "keep only one");
  }
  memories.set(key, { memory_ref: memory.ref, access });
}

function resolveCaller(
  { callers }: CallableEntity,
  { kind: word, module, name }: Tree.Callable["callers"][number],
  namespace: Namespace,
): void {
  const { report, compilation } = namespace;
  const kind = word.text;
  if (!isOneOf(CALLER_KINDS, kind)) {
    const help = report.suggest(kind, CALLER_KINDS) ?? "write callable_by strategy Name, or callable_by agent Name";
    return report.error(word, "InvalidCallableByCallerKind", "only a strategy or an agent may call an agent", help);
  }
  const is = (entity: Entity): entity is Entity => entity.kind === kind;
  const ref = module === undefined
    ? namespace.resolve(name, { noun: kind, code: "UnknownCallableByCaller", is })?.ref
    : makeRef(kind, module, name.text);
  if (ref === undefined) return;
  const home = module === undefined ? undefined : compilation.modules.get(module);
  report.index?.refer(name, compilation.entities.get(ref)?.syntax.name);
  if (home && !compilation.entities.has(ref) && !home.syntax.unread.has(name.text)) {
    const help = report.suggest(name.text, home.names(is)) ?? "name a caller that the module declares";
    report.error(name, "UnknownCallableByCaller", `${module} declares no ${kind} named ${name.text}`, help);
  }
  if (callers.has(ref)) report.error(name, "DuplicateCallableByRule", `${name.text} is given twice`, "keep only one");
  callers.add(ref);
}
