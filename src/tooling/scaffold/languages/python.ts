import { nameOf } from "../../../core/air/refs.ts";
import type { Type } from "../../../core/air/types.ts";
import { type Declarations, type NamedType, namedTypesIn, type Signature } from "./declarations.ts";
import {
  type Example,
  formatLiteral,
  formatWords,
  GENERATED_NOTICE,
  type Language,
  type Stub,
  TYPES_STEM,
} from "./language.ts";

const SCALARS = { text: "str", date: "str", int: "int", float: "float", boolean: "bool", json: "touba_sdk.Json" };

/** Names that cannot be a field in a class: keywords, and names that would shadow a later field's type. */
const UNUSABLE_FIELDS = new Set(
  `and as assert async await break class continue def del elif else except finally for from global if import in is
  lambda nonlocal not or pass raise return try while with yield str int float bool list touba_sdk`.split(/\s+/),
);

const ATOMS = new Map<unknown, string>([[null, "None"], [true, "True"], [false, "False"]]);
const LITERALS = {
  unit: "    ",
  key: JSON.stringify,
  atom: (value: unknown): string => ATOMS.get(value) ?? JSON.stringify(value),
};

/** Postpones the evaluation of annotations, so that they may use `|` under Python 3.9. */
const FUTURE = "from __future__ import annotations";

export const PYTHON = Deno.build.os === "windows" ? "python" : "python3";

export const python: Language = {
  handlerFile: /_handler\.py$/,
  handlerName: (stem, rank) => `${stem}${rank ? `_${rank}` : ""}_handler.py`,
  launch: (path) => ({
    command: PYTHON,
    // As a module, a handler imports from the project's folder, where the SDK and the generated types are.
    args: /^\w[\w/-]*\.py$/.test(path) ? ["-m", moduleOf(path)] : [path],
  }),
  typesName: `${TYPES_STEM}.py`,
  packageMarker: "__init__.py",
  typesText: (declarations) => `# ${GENERATED_NOTICE}\n\n${FUTURE}\n\n${declare(declarations, "")}\n`,
  handlerText,
  testText,
};

function handlerText({ tool, declarations, typesPath, template }: Stub): string {
  const name = declarations.nameOf(tool);
  const { request, result } = declarations.signatureOf(tool);
  const annotations = `request: ${format(declarations, request)}, context: Context`;
  const returned = result ? format(declarations, result, "plain") : "None";
  const used = new Set(`${annotations} ${returned}`.match(/\w+/g));
  const names = [name, ...declarations.types.map((type) => declarations.nameOf(type)).filter((each) => used.has(each))];
  const fromSdk = `from touba_sdk import Context, ${template ? "" : "ToubaHandlerError, "}define_tool`;
  const imports = typesPath === undefined ? [declare(declarations, `\n${fromSdk}`)] : [
    ...used.has("touba_sdk") ? ["import touba_sdk"] : [],
    `from ${moduleOf(typesPath)} import ${names.sort().join(", ")}`,
    fromSdk,
  ];
  const secrets = tool.secrets.map((handle) => `context.env["${handle}"]`).join(", ");
  const unfinished = [
    "    # Replace the next line with the tool's work, and return its result.",
    ...secrets ? [`    # Its secrets: ${secrets}`] : [],
    `    raise ToubaHandlerError("HandlerNotImplemented", "${nameOf(tool.ref)} has no code yet")`,
  ];
  const body = template ? [`    return f"${template}"`] : unfinished;
  const definition = [`def run(${annotations}) -> ${returned}:`, ...body].join("\n");
  return `${FUTURE}\n\n${imports.join("\n")}\n\n\n${definition}\n\n\ndefine_tool(${name}, run)\n`;
}

function testText({ tool, path, template }: Stub, example: Example): string {
  const literal = (value: unknown, depth: number): string => formatLiteral(value, LITERALS, "    ".repeat(depth));
  return [
    "import unittest",
    "",
    "from touba_sdk.testing import call_handler, no_network",
    "",
    "",
    `class ${nameOf(tool.ref)}Test(unittest.TestCase):`,
    "    @no_network()",
    "    def test_gives_its_result(self) -> None:",
    "        result = call_handler(",
    `            "${moduleOf(path)}",`,
    `            arguments=${literal(example.arguments, 3)},`,
    ...tool.secrets.length > 0 ? [`            secrets=${literal(example.secrets, 3)},`] : [],
    "        )",
    ...template ? [] : ["        # Replace this sample with the result that you expect."],
    `        self.assertEqual(result, ${literal(example.result, 2)})`,
    "",
  ].join("\n");
}

/** In the `plain` form, which only a result may take, an Optional is also `None` or the bare value. */
function format(declarations: Declarations, type: Type, form?: "plain"): string {
  if (type.kind === "list") return `list[${format(declarations, type.item, form)}]`;
  if (type.kind === "optional") {
    const full = `touba_sdk.Optional[${format(declarations, type.value)}]`;
    return form ? `${full} | ${format(declarations, type.value, form).replace(/ \| None$/, "")} | None` : full;
  }
  return type.kind === "enum" || type.kind === "record" ? declarations.nameOf(type) : SCALARS[type.kind];
}

function declare(declarations: Declarations, moreImports: string): string {
  const { types, signatures } = declarations;
  const received = new Set(namedTypesIn(signatures.map(({ request }) => request)));

  function declareType(type: NamedType): string {
    const name = declarations.nameOf(type);
    if (type.kind === "enum") return `${name} = typing.Literal${formatWords(type.members)}`;
    const form = received.has(type) ? undefined : "plain";
    const fields = type.fields.map((field) => [field.name, format(declarations, field.type, form)] as const);
    if (fields.some(([field]) => UNUSABLE_FIELDS.has(field))) {
      const entries = formatLiteral(Object.fromEntries(fields), LITERALS, "    ");
      return `${name} = typing.TypedDict(\n    "${name}",\n    ${entries},\n)`;
    }
    const lines = fields.map(([field, annotation]) => `${field}: ${annotation}`);
    return `class ${name}(typing.TypedDict):\n    ${lines.join("\n    ") || "pass"}`;
  }

  function declareTool({ tool, request, result }: Signature): string {
    const returned = result ? format(declarations, result, "plain") : "None";
    const parameters = tool.takes.map(({ name, type_ref }) =>
      `        {"name": "${name}", "type_ref": "${type_ref}"},\n`
    );
    return [
      `${declarations.nameOf(tool)}: touba_sdk.Tool[${format(declarations, request)}, ${returned}] = touba_sdk.Tool(`,
      `    tool_ref="${tool.ref}",`,
      `    input_signature=[${parameters.length > 0 ? `\n${parameters.join("")}    ` : ""}],`,
      `    output_type=${LITERALS.atom(tool.gives)},`,
      `    required_grants=${formatWords(tool.requires)},`,
      `    required_secret_handles=${formatWords(tool.secrets)},`,
      ")",
    ].join("\n");
  }

  const imports = `${types.length > 0 ? "import typing\n\n" : ""}import touba_sdk${moreImports}`;
  const body = [...types.map(declareType), ...signatures.map(declareTool)].join("\n\n\n");
  // Import sorters want two blank lines before a class, and one before anything else.
  return `${imports}\n\n${body.startsWith("class") ? "\n" : ""}${body}`.trimEnd();
}

function moduleOf(path: string): string {
  return path.replace(/\.py$/, "").replaceAll("/", ".");
}
