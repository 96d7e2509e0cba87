// Completion from the fields that collections really have, and from the server's own list of functions.

import type { Completion, CompletionSource } from "@codemirror/autocomplete";
import { syntaxTree } from "@codemirror/language";
import { apiKey, changes, get } from "../lib/api";
import { describe, type Field, relations } from "../lib/schema";
import { DEFAULT_WORKSPACE, fullName, type Named, quoteName, spell, statementAt, unquote } from "../lib/sql";

const FRESH_FOR = 30_000;
const remembered = new Map<string, Promise<unknown>>();

/** Spares the server a call for each key pressed. A failure only means fewer suggestions. */
function remember<T>(what: string, load: () => Promise<T>): Promise<T | undefined> {
  const key = `${changes.get()} ${apiKey.get()} ${what}`;
  if (!remembered.has(key)) {
    remembered.set(
      key,
      load().catch(() => undefined),
    );
    setTimeout(() => remembered.delete(key), FRESH_FOR);
  }
  return remembered.get(key) as Promise<T | undefined>;
}

interface FunctionEntry {
  names: string[];
  signature: string;
  description: string;
  example: string;
  result: string;
}

async function functions(): Promise<Completion[]> {
  return (await get<FunctionEntry[]>("functions")).flatMap((f) =>
    f.names
      .filter((name) => /^[a-z]/.test(name))
      .map((name) => ({
        label: name.toUpperCase(),
        detail: /^\w+(\(.*)/.exec(f.signature)?.[1]?.slice(0, 40),
        info: `${f.description}\n\n${f.example}\n→ ${f.result}`,
        boost: -1,
      })),
  );
}

const NAME = '(?:[\\p{L}_@][\\p{L}\\d_@]*|"(?:[^"]|"")+"|`[^`]+`)';
const PATH = `${NAME}(?:\\[[^\\]]*\\])*(?:\\.${NAME}(?:\\[[^\\]]*\\])*)*`;
const ALIAS = `(?:\\s+(?:as\\s+)?(?!(?:join|from)\\b)(${NAME}))?`;
const relationUse = new RegExp(`(?:\\b(?:from|join|update|into)\\s+|,\\s*)(${NAME}(?:\\.${NAME})?)${ALIAS}`, "giu");
const unnestUse = new RegExp(`\\bunnest\\s*\\(\\s*(${PATH})\\s*\\)${ALIAS}`, "giu");
const typing = new RegExp(`(?:(${PATH})\\.)?([\\p{L}\\d_@]*)$`, "u");
const step = new RegExp(`${NAME}|\\[[^\\]]*\\]`, "gu");

const stepsOf = (path: string) => [...path.matchAll(step)].map(([text]) => (text.startsWith("[") ? "*" : unquote(text)));

/** What the names in a statement stand for. */
class Scope {
  readonly named = new Map<string, Field>();
  readonly roots = new Set<Field>();

  find(path: string): Field | undefined {
    const [first = "", ...rest] = stepsOf(path);
    const start = this.named.get(first) ?? [...this.roots].find((root) => root.children.has(first))?.children.get(first);
    return rest.reduce((field, key) => field?.children.get(key), start);
  }
}

async function scopeOf(sql: string, known: Named[]): Promise<Scope> {
  const scope = new Scope();
  for (const [, path = "", alias] of sql.matchAll(relationUse)) {
    const [name, workspace = DEFAULT_WORKSPACE] = stepsOf(path).reverse();
    const relation = known.find((r) => r.name === name && r.workspace === workspace);
    const root = relation && (await remember(fullName(relation), () => describe(relation)))?.root;
    if (root) {
      scope.roots.add(root);
      scope.named.set(relation.name, root).set(unquote(alias ?? relation.name), root);
    }
  }
  for (const [, path = "", alias] of sql.matchAll(unnestUse)) {
    const element = scope.find(path)?.children.get("*");
    if (element && alias) scope.named.set(unquote(alias), element);
  }
  return scope;
}

const fieldOption = (name: string, detail?: string): Completion => ({ label: name, apply: quoteName(name), detail, boost: 2 });
const fieldsOf = (parent?: Field) =>
  [...(parent?.children.values() ?? [])].filter((f) => !f.element).map((f) => fieldOption(f.key, [...f.types.keys()].join(" | ")));

export const completer =
  (keywords: CompletionSource, inputFields: () => string[] | undefined): CompletionSource =>
  async (context) => {
    const { state, pos } = context;
    const before = state.sliceDoc(Math.max(0, pos - 300), pos);
    const [typed = "", parent, word = ""] = typing.exec(before) ?? [];
    const inText = /String|Comment|QuotedIdentifier|Number/.test(syntaxTree(state).resolveInner(pos, -1).name);
    const lead = before.slice(0, before.length - typed.length);
    if (inText || /(\bas\s+|[^:]:)$/i.test(lead) || !(typed || context.explicit)) return null;
    const offer = (options: Completion[]) => ({ from: pos - word.length, options, validFor: /^[\p{L}\d_@]*$/u });

    const input = inputFields();
    const known = input ? [] : ((await remember("relations", relations)) ?? []);
    if (/\b(from|join|into|update|describe|table|collection)\s+$/i.test(lead) && !input) {
      const here = known.filter((r) => !parent || r.workspace === unquote(parent));
      return offer(here.map((r) => ({ label: parent ? quoteName(r.name) : spell(r), detail: r.kind })));
    }
    const scope = await scopeOf(statementAt(state.doc.toString(), pos).text, known);
    if (parent) return offer(fieldsOf(scope.find(parent)));
    return offer([
      ...(input ?? []).map((name) => fieldOption(name)),
      ...[...scope.roots].flatMap(fieldsOf),
      ...((await remember("functions", functions)) ?? []),
      ...((await keywords(context))?.options ?? []),
    ]);
  };
