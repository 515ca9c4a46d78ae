import type { Fields, Value } from "./model.ts";
import type { Type, TypedField } from "./types.ts";
import { isOptional } from "./value_reader.ts";

/** A value of `type` as people write JSON, with `null` or the bare value for an Optional. `decodeValue` undoes it. */
export function toPlain(type: Type, value: Value): Value {
  switch (type.kind) {
    case "list":
      return (value as Value[]).map((item) => toPlain(type.item, item));
    case "record":
      return toPlainFields(type.fields, value as Fields);
    case "optional": {
      const optional = value as Fields;
      if (!optional.present) return null;
      const bare = toPlain(type.value, optional.value!);
      // Without the wrapper, `null` would be decoded as absent, and a value shaped like an Optional would be unwrapped.
      return bare === null || isOptional(bare) ? { present: true, value: bare } : bare;
    }
    default:
      return value;
  }
}

/** As `toPlain`, for a record or a call's arguments. It gives these fields and no others. */
export function toPlainFields(fields: TypedField[], values: Fields): Fields {
  return Object.fromEntries(fields.map(({ name, type }) => [name, toPlain(type, values[name]!)]));
}
