import type { Tool } from "../../../core/air/model.ts";
import { makeRef } from "../../../core/air/refs.ts";
import type { McpHandler } from "../../../core/authority/manifest/manifest.ts";
import { runsOnlyAsTask } from "../../../core/authority/servers/bind_servers.ts";
import type { Listed } from "../../../core/authority/servers/pins.ts";
import { REQUEST } from "../../../core/authority/servers/wire_signature.ts";
import { compile } from "../../../core/compiler/compile.ts";
import type { Diagnostic } from "../../../core/errors/diagnostic.ts";
import { reviewableJson } from "../../../core/json/reviewable_json.ts";
import { capitalised, takeName } from "./names.ts";
import { TypeWriter } from "./type_writer.ts";

/** What every tool of the module must declare. It comes from the user, since a server cannot be asked for it. */
export type ModuleNeeds = Pick<Tool, "requires" | "secrets">;

export interface ImportedModule {
  text: string;
  /** By the server's name for each tool that could be declared. */
  declared: Map<string, { ref: string; wire: McpHandler["wire"] }>;
  warnings: Diagnostic[];
}

const BUILT_IN = ["Text", "Int", "Float", "Boolean", "Date", "Json", "Approval", "List", "Optional"];

/** Declares a server's tools in the language. None is left out for its schema. */
export function writeModule(module: string, tools: Listed[], needs: ModuleNeeds): ImportedModule {
  const taken = new Set(BUILT_IN);
  // Tools are named before any type, so that they get the plain names.
  const names = tools.map((tool) => takeName(taken, capitalised(tool.name)));
  const parts = [`module ${module}`];
  const declared: ImportedModule["declared"] = new Map();
  const warnings: Diagnostic[] = [];
  const warn = (message: string, help: string): void => {
    warnings.push({ severity: "warning", code: "McpSchemaUnsupported", message, help });
  };

  tools.forEach((tool, index) => {
    if (runsOnlyAsTask(tool)) {
      return warn(`${tool.name} is left out: it runs only as a task`, "ask its makers for a plain call");
    }
    const name = names[index]!;
    let types = new TypeWriter(taken);
    const takes = types.root(tool.inputSchema, "input", `${name}Request`);
    const gives = tool.outputSchema ? types.root(tool.outputSchema, "output", `${name}Result`) ?? "Json" : "Text";
    let text = [...types.declarations, declareTool(name, tool, takes, gives, needs)].join("\n\n");
    const fault = compilerFault(text);
    if (fault) {
      types = new TypeWriter(taken);
      types.opaque.push(fault);
      text = declareTool(name, tool, "Json", tool.outputSchema ? "Json" : "Text", needs);
    }
    parts.push(text);
    declared.set(tool.name, { ref: makeRef("tool", module, name), wire: types.wire });
    if (types.opaque.length > 0) {
      warn(
        `${tool.name} has parts that are declared as Json: ${types.opaque.join("; ")}`,
        "only the server checks what is in them",
      );
    }
    if (types.formats.length === 0) return;
    const message = `${tool.name} has formats that Touba does not check: ${types.formats.join(", ")}`;
    warn(message, "they are declared as Text; narrow them with payload_constraints if you need to");
  });
  return { text: `${parts.join("\n\n")}\n`, declared, warnings };
}

function declareTool(
  name: string,
  tool: Listed,
  takes: string | undefined,
  gives: string,
  { requires, secrets }: ModuleNeeds,
): string {
  return [
    `tool ${name}`,
    ...typeof tool.description === "string" && tool.description.trim()
      ? [`description ${reviewableJson(tool.description)}`]
      : [],
    ...takes ? [`takes ${REQUEST} as ${takes}`] : [],
    `gives ${gives}`,
    ...requires.length > 0 ? [`requires ${requires.join(", ")}`] : [],
    ...secrets.length > 0 ? [`secrets ${secrets.join(", ")}`] : [],
  ].join("\n    ");
}

/** Compiles the declarations to catch what the writer cannot, such as bounds that no value satisfies. */
function compilerFault(declarations: string): string | undefined {
  const { diagnostics } = compile({ file: "trial.tb", text: `module trial\n\n${declarations}\n` });
  return diagnostics.find(({ severity }) => severity === "error")?.message;
}
