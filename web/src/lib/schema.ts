import { get, query } from "./api";
import { type Named, quoteName, spell } from "./sql";
import type { Collection, View } from "./types";

/** One path of a collection, with the types that it has held. */
export interface Field {
  key: string;
  /** As SQL spells it. */
  path: string;
  /** It stands for the elements of its parent. */
  element: boolean;
  /** How many objects or arrays its parent has held. */
  total: number;
  types: Map<string, number>;
  children: Map<string, Field>;
}

export const MOST_FIELDS = 5000;

const newField = (key: string, path: string, element = false): Field => ({
  key,
  path,
  element,
  total: 0,
  types: new Map(),
  children: new Map(),
});

export async function describe(of: Named, signal?: AbortSignal): Promise<{ root: Field; partial: boolean }> {
  const { results } = await query(`DESCRIBE ${spell(of)}`, { limit: MOST_FIELDS, signal });
  const root = newField("", "");
  for (const row of results.slice(0, MOST_FIELDS)) {
    let field = root;
    for (const key of row.field as string[]) {
      const element = key === "*" && field.types.has("array");
      const step = element ? "[*]" : (field.path && ".") + quoteName(key);
      const child = field.children.get(key) ?? newField(key, field.path + step, element);
      field.children.set(key, child);
      field = child;
    }
    field.types.set(String(row.type), Number(row.occurrences));
    field.total = Number(row.total);
  }
  return { root, partial: results.length >= MOST_FIELDS };
}

export type Relation = Named & { kind: "collection" | "view" | "alias" };

/** Everything that a query can read. */
export async function relations(signal?: AbortSignal): Promise<Relation[]> {
  const list = async (to: string, kind: Relation["kind"]) =>
    (await get<(Collection | View)[]>(to, signal)).map(({ workspace, name }) => ({ workspace, name, kind }));
  return (await Promise.all([list("collections", "collection"), list("views", "view"), list("aliases", "alias")])).flat();
}
