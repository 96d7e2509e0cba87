import { Play, Plus, Square, X, Zap } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { ApiError, call } from "../lib/api";
import { count } from "../lib/format";
import { useGet, useLoad } from "../lib/load";
import { offsetOf, type Span, statementAt } from "../lib/sql";
import { store } from "../lib/store";
import type { Parameter } from "../lib/types";
import { type Editor, SqlEditor } from "../ui/editor";
import { Picker, showDialog } from "../ui/form";
import { Button, useTitle } from "../ui/kit";
import { closeDraft, type Draft, drafts, editDraft, openDraft, pending } from "./drafts";
import { Results } from "./results";
import { useRun } from "./run";
import { SaveLambda } from "./save";
import { Sidebar } from "./sidebar";

const rowLimit = store(1000, { in: localStorage, as: "limit" });
const TYPES = ["string", "int", "float", "bool", "date", "datetime", "timestamp", "time"];
const RUN_KEYS = navigator.platform.startsWith("Mac") ? "⌘ Enter" : "Ctrl Enter";

const guessType = (text: string) =>
  /^-?(0|[1-9]\d*)$/.test(text) ? "int" : /^-?\d+\.\d*$/.test(text) ? "float" : /^(true|false)$/.test(text) ? "bool" : "string";

/** A parameter's type follows its text, until the user picks another. */
const withValue = (p: Parameter, value: string) => ({ ...p, value, type: p.type === guessType(p.value) ? guessType(value) : p.type });

export function QueryPage() {
  useTitle("Query");
  const state = drafts.use();
  const editors = useRef(new Map<number, Editor>()).current;
  return (
    <div class="workbench">
      <h1 class="unseen">Query</h1>
      <Sidebar onInsert={(text) => editors.get(state.current)?.insert(text)} />
      <div class="desk">
        <div class="drafts">
          {state.all.map(({ id, title }) => (
            <span key={id} class={id === state.current ? "current" : ""}>
              <Button label={title} look="quiet" pressed={id === state.current} onClick={() => drafts.set({ ...state, current: id })} />
              {state.all.length > 1 && <Button label={`Close ${title}`} icon={X} look="icon" onClick={() => closeDraft(id)} />}
            </span>
          ))}
          <Button label="New query" icon={Plus} look="icon" onClick={() => openDraft()} />
        </div>
        {state.all.map((draft) => (
          <Sheet key={draft.id} draft={draft} shown={draft.id === state.current} onReady={(editor) => editors.set(draft.id, editor)} />
        ))}
      </div>
    </div>
  );
}

export function problemIn(span: Span, error?: Error) {
  if (!(error instanceof ApiError) || !error.line) return undefined;
  return { at: span.from + offsetOf(span.text, error.line, error.column ?? 1), message: error.message };
}

/** Asks the server for a statement's mistakes or, if it has none, its parameters. */
async function check(span: Span, signal?: AbortSignal): Promise<{ span: Span; names?: string[]; error?: Error }> {
  if (!span.text.trim()) return { span, names: [] };
  return call<{ parameters: string[] }>("POST", "queries/validations", { sql: { query: span.text } }, { signal }).then(
    (reply) => ({ span, names: reply.parameters }),
    (error) => ({ span, error }),
  );
}

function Sheet({ draft, shown, onReady }: { draft: Draft; shown: boolean; onReady: (editor: Editor) => void }) {
  const [editor, setEditor] = useState<Editor>();
  const [span, setSpan] = useState(() => statementAt(draft.sql, 0));
  const limit = rowLimit.use();
  const [engine, setEngine] = useState("");
  const engines = useGet<{ name: string }[]>("virtualinstances").data ?? [];
  const run = useRun();
  const checked = useLoad(`${span.from} ${span.text}`, (signal) => check(span, signal), { settle: 300 }).data;
  // The parameters stay while a half-typed statement has a mistake.
  const names = useRef(draft.parameters.map((p) => p.name));
  names.current = checked?.names ?? names.current;
  const parametersOf = (of: string[]) =>
    of.map((name) => draft.parameters.find((p) => p.name === name) ?? { name, type: "string", value: "" });
  const parameters = parametersOf(names.current);
  const setParameter = (next: Parameter) =>
    editDraft(draft.id, { parameters: [...draft.parameters.filter((p) => p.name !== next.name), next] });

  const start = () => {
    const current = editor?.current() ?? span;
    if (current.text.trim() && !run.running) run.start({ span: current, parameters, limit, engine });
  };
  const save = async () => {
    const used = parametersOf((await check(span)).names ?? names.current);
    showDialog(<SaveLambda draft={draft} sql={span.text.trim()} parameters={used} />);
  };
  useEffect(() => {
    if (pending.get() !== draft.id) return;
    pending.set(0);
    start();
  });
  useEffect(() => {
    const { request, result } = run.outcome ?? {};
    if (result && /^\s*use\s+engine\b/i.test(request?.span.text ?? "")) setEngine(String(result.results[0]?.engine ?? ""));
  }, [run.outcome]);
  useEffect(() => void (shown && editor?.focus()), [shown, editor]);

  const failed = run.outcome?.request.span.text === span.text ? problemIn(span, run.outcome.error) : undefined;
  const problem = failed ?? (checked?.span.text === span.text ? problemIn(span, checked.error) : undefined);
  return (
    <div class="sheet" hidden={!shown}>
      <div class="resizable">
        <SqlEditor
          label="SQL"
          value={draft.sql}
          placeholder="SELECT * FROM …"
          problem={problem}
          onRun={start}
          onReady={(ready) => {
            setEditor(ready);
            onReady(ready);
          }}
          onChange={(sql, current) => {
            if (sql !== draft.sql) editDraft(draft.id, { sql });
            setSpan(current);
          }}
        />
      </div>
      {parameters.length > 0 && (
        <form
          class="toolbar parameters"
          onSubmit={(event) => event.preventDefault()}
          onKeyDown={(event) => event.key === "Enter" && start()}
        >
          <span class="muted">Parameters</span>
          {parameters.map((p) => (
            <span class="parameter" key={p.name}>
              <code>:{p.name}</code>
              <input
                aria-label={`Value of ${p.name}`}
                placeholder="value"
                value={p.value}
                onInput={(event) => setParameter(withValue(p, event.currentTarget.value))}
              />
              <select
                aria-label={`Type of ${p.name}`}
                value={p.type}
                onChange={(event) => setParameter({ ...p, type: event.currentTarget.value })}
              >
                {[...new Set([...TYPES, p.type])].map((type) => (
                  <option key={type}>{type}</option>
                ))}
              </select>
            </span>
          ))}
        </form>
      )}
      <div class="toolbar">
        {run.running ? (
          <Button label="Cancel" icon={Square} look="danger" onClick={run.cancel} />
        ) : (
          <Button
            label="Run"
            icon={Play}
            look="primary"
            title="Runs the selection, or the statement at the cursor"
            disabled={!span.text.trim()}
            onClick={start}
          />
        )}
        <kbd>{RUN_KEYS}</kbd>
        <span class="grow hint">{!failed && problem?.message}</span>
        {engines.length > 1 && (
          <Picker
            label="Engine"
            value={engine}
            options={[["", "Default"], ...engines.map((e) => [e.name, e.name] as const)]}
            onPick={setEngine}
          />
        )}
        <Picker
          label="Limit"
          value={String(limit)}
          options={[100, 1000, 10_000, 100_000].map((n) => [String(n), `${count(n)} rows`])}
          onPick={(n) => rowLimit.set(Number(n))}
        />
        <Button label="Save as lambda" icon={Zap} disabled={!span.text.trim()} onClick={save} />
      </div>
      <Results run={run} shown={shown} />
    </div>
  );
}
