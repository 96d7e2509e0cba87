import { Play } from "lucide-preact";
import { useState } from "preact/hooks";
import { millis, plural } from "../lib/format";
import { useLoad } from "../lib/load";
import { href } from "../lib/route";
import { describe, type Field, relations } from "../lib/schema";
import { fullName, type Named, spell } from "../lib/sql";
import { Await, Button, Tabs, When } from "../ui/kit";
import { Branch, Some } from "../ui/tree";
import { openDraft, past } from "./drafts";

export const browse = (of: Named) => openDraft({ title: of.name, sql: `SELECT *\nFROM ${spell(of)}\nLIMIT 100` }, true);

interface Inserts {
  onInsert: (text: string) => void;
}

export function Sidebar({ onInsert }: Inserts) {
  const [tab, setTab] = useState<"Data" | "History">("Data");
  const [filter, setFilter] = useState("");
  const all = useLoad("relations", relations);
  const history = past.use();
  const matches = (text: string) => text.toLowerCase().includes(filter.toLowerCase());
  return (
    <aside class="sidebar" aria-label="Data and history">
      <Tabs tabs={["Data", "History"]} current={tab} onPick={setTab} />
      <input
        type="search"
        aria-label="Filter"
        placeholder="Filter"
        value={filter}
        onInput={(event) => setFilter(event.currentTarget.value)}
      />
      <div class="tree">
        {tab === "History" ? (
          history.length === 0 ? (
            <p class="muted">The queries that you run are listed here.</p>
          ) : (
            history
              .filter((entry) => matches(entry.sql))
              .map((entry) => (
                <button type="button" class="past" key={entry.sql} onClick={() => openDraft({ sql: entry.sql })}>
                  <code>{entry.sql.slice(0, 200)}</code>
                  <small>
                    <When time={entry.at} /> · {plural(entry.rows, "row")} · {millis(entry.millis)}
                  </small>
                </button>
              ))
          )
        ) : (
          <Await on={all}>
            {(list) =>
              list.length === 0 ? (
                <p class="muted">
                  There is no data yet. <a href={href("new")}>Create a collection</a>.
                </p>
              ) : (
                <Some of={list.filter((r) => matches(fullName(r)))}>
                  {(r) => (
                    <div class="relation" key={fullName(r)}>
                      <Branch
                        open={list.length === 1}
                        label={
                          <span class="strong">
                            {spell(r)} {r.kind !== "collection" && <small>{r.kind}</small>}
                          </span>
                        }
                      >
                        {() => <Fields of={r} onInsert={onInsert} />}
                      </Branch>
                      <Button label={`Query ${fullName(r)}`} icon={Play} look="icon" onClick={() => browse(r)} />
                    </div>
                  )}
                </Some>
              )
            }
          </Await>
        )}
      </div>
    </aside>
  );
}

function Fields({ of, onInsert }: Inserts & { of: Named }) {
  const schema = useLoad(fullName(of), (signal) => describe(of, signal));
  const list = (parent: Field) => (
    <Some of={[...parent.children.values()]}>
      {(field) => {
        const label = (
          <>
            <span class="grow">{field.element ? "[ each ]" : field.key}</span>
            <small>{[...field.types.keys()].join(" | ")}</small>
          </>
        );
        return field.children.size > 0 ? (
          <Branch key={field.key} label={label}>
            {() => list(field)}
          </Branch>
        ) : (
          <button type="button" class="leaf" key={field.key} title={`Insert ${field.path}`} onClick={() => onInsert(field.path)}>
            {label}
          </button>
        );
      }}
    </Some>
  );
  return <Await on={schema}>{({ root }) => (root.children.size ? list(root) : <p class="muted">No documents yet.</p>)}</Await>;
}
