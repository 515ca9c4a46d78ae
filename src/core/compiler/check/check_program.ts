import { type Air, AIR_VERSION, type Declaration, RUN_LIMITS } from "../../air/model.ts";
import { checkAgent } from "./agents.ts";
import { resolveConstant } from "./constants.ts";
import { distinct } from "./distinct.ts";
import { type CallableEntity, type Entity, isCallable } from "./entities.ts";
import { resolveFields } from "./fields.ts";
import { linkImports } from "./imports.ts";
import { checkLimits } from "./limits.ts";
import type { Namespace } from "./namespace.ts";
import { checkRoutine } from "./routines.ts";
import { resolveSignature } from "./signatures.ts";
import { checkTool } from "./tools.ts";
import { checkTrigger } from "./triggers.ts";

const RUN_LIMIT_RULES = {
  names: RUN_LIMITS,
  least: 0,
  invalid: "InvalidRunLimit",
  duplicate: "DuplicateRunLimit",
} as const;

/**
 * Checks the modules and lowers them to AIR in the same walk. The first module is the one being compiled. Each pass
 * covers every module before the next begins, so the order of declarations never matters. The result is meaningless if
 * an error was reported.
 */
export function checkProgram(modules: Namespace[]): Air {
  const entry = modules[0]!;
  const all = modules.flatMap((namespace) => namespace.entities.map((entity) => ({ entity, namespace })));
  modules.forEach(linkImports);
  for (const { entity, namespace } of all) if (entity.kind === "define") resolveConstant(entity, namespace);
  for (const { entity, namespace } of all) {
    if (entity.kind === "type") resolveFields(entity, namespace);
    else if (isCallable(entity)) resolveSignature(entity, namespace);
  }
  const [limits = {}] = modules.map(({ syntax, report }) => checkLimits(syntax.limits, RUN_LIMIT_RULES, report));
  const declarations = all.flatMap(({ entity, namespace }) => {
    const declaration = lower(entity, namespace);
    // An import grants nothing, so it does not bring along another module's schedules and routes.
    return !declaration || (declaration.kind === "trigger" && namespace !== entry) ? [] : [declaration];
  });
  return { air_version: AIR_VERSION, module_ref: `module:${entry.name}`, limits, declarations };
}

function lower(entity: Entity, namespace: Namespace): Declaration | undefined {
  const declared = { ref: entity.ref, at: namespace.at(entity.syntax.name) };
  switch (entity.kind) {
    case "define":
      return undefined;
    case "memory":
      return { kind: "memory", ...declared };
    case "type":
      return { kind: "record", ...declared, fields: [...entity.fields.values()].map(({ field }) => field) };
    case "enum": {
      const members = distinct(entity.syntax.members, "DuplicateDefinition", namespace.report);
      for (const member of members.values()) namespace.report.index?.define(member);
      return { kind: "enum", ...declared, members: [...members.keys()] };
    }
    case "trigger":
      return { kind: "trigger", ...declared, ...checkTrigger(entity.syntax, namespace) };
    default:
      return lowerCallable(entity, declared, namespace);
  }
}

function lowerCallable(
  entity: CallableEntity,
  declared: { ref: string; at: string },
  namespace: Namespace,
): Declaration {
  const { kind } = entity;
  const signed = {
    ...declared,
    description: entity.syntax.description ?? null,
    takes: [...entity.takes].map(([name, type_ref]) => ({ name, type_ref })),
    gives: entity.gives,
    memories: [...entity.memories.values()],
  };
  if (kind === "tool") return { kind, ...signed, ...checkTool(entity, namespace.report) };
  const uses = [...entity.uses].map(({ ref }) => ref);
  if (kind === "agent") return { kind, ...signed, uses, ...checkAgent(entity, namespace) };
  return { kind, ...signed, uses, ...checkRoutine(entity, namespace) };
}
