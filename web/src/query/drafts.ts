import { go } from "../lib/route";
import type { Named } from "../lib/sql";
import { store } from "../lib/store";
import type { Parameter } from "../lib/types";

/** One tab of the editor. */
export interface Draft {
  id: number;
  title: string;
  sql: string;
  parameters: Parameter[];
  /** The lambda that saving adds a version to. */
  lambda?: Named;
}

const blank = (id: number): Draft => ({ id, title: `Query ${id}`, sql: "", parameters: [] });
const fresh = () => ({ all: [blank(1)], current: 1, last: 1 });

export const drafts = store(fresh(), { in: sessionStorage, as: "drafts" });
/** The draft that is to run as soon as it shows. No address can set it, so no link runs anything. */
export const pending = store(0);

export interface PastQuery {
  sql: string;
  at: number;
  rows: number;
  millis: number;
}

export const past = store<PastQuery[]>([], { in: localStorage, as: "history" });

export function remember(entry: PastQuery) {
  if (entry.sql.length < 20_000) past.set([entry, ...past.get().filter((old) => old.sql !== entry.sql)].slice(0, 100));
}

export function forgetEverything() {
  drafts.set(fresh());
  past.set([]);
}

export function editDraft(id: number, edit: Partial<Draft>) {
  const state = drafts.get();
  drafts.set({ ...state, all: state.all.map((draft) => (draft.id === id ? { ...draft, ...edit } : draft)) });
}

/** Shows a new tab, which takes the place of empty ones if it has text. */
export function openDraft(content: Partial<Draft> = {}, run = false) {
  const { all, last } = drafts.get();
  const draft = { ...blank(last + 1), ...content };
  pending.set(run ? draft.id : 0);
  drafts.set({ all: [...all.filter((old) => old.sql || !draft.sql), draft], current: draft.id, last: draft.id });
  go("query");
}

export function closeDraft(id: number) {
  const state = drafts.get();
  const all = state.all.filter((draft) => draft.id !== id);
  drafts.set({ ...state, all, current: state.current === id ? (all.at(-1)?.id ?? 0) : state.current });
}
