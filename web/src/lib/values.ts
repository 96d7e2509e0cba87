// Values as the server spells them. A number that a double would change, such as a big integer or 1.50, stays text.

export type Value = null | undefined | boolean | number | string | RawJSON | Value[] | Row;
export interface Row {
  [key: string]: Value;
}

export function parseExact(text: string): unknown {
  return JSON.parse(text, (_key, value: unknown, context?: { source?: string }) =>
    typeof value === "number" && context?.source && context.source !== String(value) ? JSON.rawJSON(context.source) : value,
  );
}

/** Reads a member, which may be called "constructor". */
export const member = (row: Row, key: string): Value => (Object.hasOwn(row, key) ? row[key] : undefined);

export type Kind = "null" | "undefined" | "bool" | "number" | "string" | "typed" | "array" | "object";

export function kindOf(v: Value): Kind {
  if (v === null) return "null";
  if (v === undefined) return "undefined";
  if (typeof v === "boolean") return "bool";
  if (typeof v === "string") return "string";
  if (typeof v === "number" || JSON.isRawJSON(v)) return "number";
  if (Array.isArray(v)) return "array";
  return typeof v.__rockset_type === "string" && typeof v.value === "string" ? "typed" : "object";
}

/** The members of an object or the elements of an array, which SQL counts from 1. */
export function childrenOf(v: Value): [string, Value][] | undefined {
  if (Array.isArray(v)) return v.map((element, i) => [String(i + 1), element]);
  return kindOf(v) === "object" ? Object.entries(v as Row) : undefined;
}

/** A value as plain text: a string without quotes, a date without its wrapper, and a nested value as JSON. */
export function textOf(v: Value): string {
  if (typeof v === "string") return v;
  return kindOf(v) === "typed" ? String((v as Row).value) : (JSON.stringify(v) ?? "undefined");
}

/** The nearest double, for drawing. */
export const numberOf = (v: Value): number | null => (kindOf(v) === "number" ? Number(textOf(v)) : null);

/** Milliseconds since 1970, if the value spells a date or time. One without a zone is in UTC. */
export function timeOf(v: Value): number | null {
  const parts = /^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]+)(Z|[+-]\d\d:\d\d)?)?$/.exec(textOf(v));
  const time = parts ? Date.parse(`${parts[1]}T${parts[2] ?? "00:00"}${parts[3] ?? "Z"}`) : Number.NaN;
  return Number.isNaN(time) ? null : time;
}

/** Every key of the rows, in order of appearance, with _id first and the other special fields last. */
export function columnsOf(rows: Row[]): string[] {
  const seen = new Set<string>();
  for (const row of rows) for (const key in row) seen.add(key);
  const rank = (key: string) => (key === "_id" ? 0 : key === "_event_time" || key === "_meta" ? 2 : 1);
  return [...seen].sort((a, b) => rank(a) - rank(b));
}
