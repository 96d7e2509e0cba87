import { CircleCheck, Plus, RotateCcw } from "lucide-preact";
import { useState } from "preact/hooks";
import { change, path, rows } from "../lib/api";
import { bytes, count, millis, plural } from "../lib/format";
import { useAction, useLoad } from "../lib/load";
import { href } from "../lib/route";
import { fullName, type Named } from "../lib/sql";
import type { Collection, Source } from "../lib/types";
import { curl } from "../query/save";
import { ActionButton, answersOf, DeleteButton, FormDialog, Input, Opens } from "../ui/form";
import { Await, Button, Card, Empty, Failure, Snippet, Status, Table, Titled, When } from "../ui/kit";
import { pathOf, rowsAbout } from "./detail";
import { SourceFields, sourceOf } from "./intake";
import { type Kind, kindOf, kinds } from "./kinds";

function origin(source: Source) {
  const kind = kindOf(source);
  const block = (source as unknown as Record<string, Record<string, unknown> | undefined>)[kind?.name ?? ""];
  const place = kind?.source.filter((field) => field.required).map((field) => block?.[field.name]);
  return kind ? `${kind.title}: ${place?.join(".")}` : source.name;
}

const lagOf = ({ lag_items, lag_bytes }: Source["status"]) =>
  [lag_items && plural(lag_items, "item"), lag_bytes && bytes(lag_bytes)].filter(Boolean).join(", ") || "none";

function AddSource({ to, onDone }: { to: Named; onDone: () => void }) {
  const [kind, setKind] = useState(kinds[0] as Kind);
  const { run, busy, error } = useAction();
  const submit = (event: Event) => {
    event.preventDefault();
    run(() => change("POST", `${pathOf(to)}/sources`, sourceOf(kind, answersOf(event.target as HTMLFormElement))).then(onDone));
  };
  return (
    <Card title="New source">
      <form class="form" onSubmit={submit}>
        <div class="choices">
          {kinds.map((k) => (
            <Button key={k.name} label={k.title} pressed={k === kind} onClick={() => setKind(k)} />
          ))}
        </div>
        <SourceFields key={kind.name} kind={kind} />
        <Failure error={error} />
        <footer>
          <Button label="Cancel" onClick={onDone} />
          <Button label="Add" look="primary" disabled={busy} />
        </footer>
      </form>
    </Card>
  );
}

export function Sources({ of }: { of: Collection }) {
  const [adding, setAdding] = useState(false);
  const actions = ({ id, name, status }: Source) => {
    const at = pathOf(of) + path`/sources/${id}`;
    return (
      <>
        {status.needs_resync && (
          <Opens label="Resync" look="quiet">
            <FormDialog title={`Resync ${name}?`} submit="Resync" danger onSubmit={() => change("POST", `${at}/resync`)}>
              <p>The source starts again from what upstream has now. In a copy of a table, rows that are gone there are deleted here.</p>
            </FormDialog>
          </Opens>
        )}
        {status.state === "SUSPENDED" ? (
          <ActionButton label="Resume" action={() => change("POST", `${at}/resume`)} />
        ) : (
          <ActionButton label="Pause for an hour" action={() => change("POST", `${at}/suspend`)} />
        )}
        <DeleteButton what={`source ${name}`} at={at}>
          The documents that it brought stay.
        </DeleteButton>
      </>
    );
  };
  const state = ({ status }: Source) => (
    <>
      <Status state={status.state} />
      {status.message && <div class="trouble">{status.message}</div>}
    </>
  );
  const refused = ({ status }: Source) =>
    status.refused_items ? <a href={href("collections", of.workspace, of.name, "bad-records")}>{count(status.refused_items)}</a> : 0;
  return (
    <>
      {adding ? (
        <AddSource to={of} onDone={() => setAdding(false)} />
      ) : (
        <Card title="Sources" actions={<Button label="Add a source" icon={Plus} onClick={() => setAdding(true)} />}>
          <Table
            of={of.sources}
            id={(s) => s.id}
            columns={[
              ["Source", (s) => <Titled name={origin(s)} about={s.integration_name && `through ${s.integration_name}`} />],
              ["State", state],
              [
                "Lag",
                (s) => (
                  <>
                    {lagOf(s.status)}
                    {s.status.delay_ms > 0 && <div class="muted">{millis(s.status.delay_ms)} to be visible</div>}
                  </>
                ),
              ],
              ["Records", (s) => count(s.status.total_processed_items), "number"],
              ["Refused", refused, "number"],
              ["Last record", (s) => <When time={s.status.last_processed_at} />],
              ["", actions, "actions"],
            ]}
            empty={<p class="muted">A source keeps this collection up to date with a database, a stream or a bucket. It has none.</p>}
          />
        </Card>
      )}
      <Card title="Write from your application">
        <Snippet label="Copy curl" text={curl(`${pathOf(of)}/docs`, { data: [{ hello: "world" }] })} />
      </Card>
    </>
  );
}

interface BadRecord {
  id?: string;
  time: string;
  source: string;
  position: string;
  message: string;
  record?: string;
}

export function BadRecords({ of }: { of: Named }) {
  const at = `${pathOf(of)}/ingest_errors`;
  const bad = useLoad(fullName(of), (signal) =>
    rows<BadRecord>(`SELECT * FROM _system.ingest_errors WHERE ${rowsAbout(of)} ORDER BY "time" DESC LIMIT 100`, signal),
  );
  const replay = async (body: object) => {
    const { remaining } = await change<{ remaining: number }>("POST", `${at}/replay`, body);
    if (remaining) throw new Error(`${plural(remaining, "record")} refused again. The list says why.`);
  };
  const actions = ({ id, record }: BadRecord) =>
    id && (
      <>
        <Opens label="Mend" look="quiet">
          <FormDialog title="Mend the record" submit="Try again" wide onSubmit={(form) => replay({ id, record: form.text("record") })}>
            <Input name="record" label="Record" type="lines" value={record} required />
          </FormDialog>
        </Opens>
        <DeleteButton what="this record" at={at + path`?id=${id}`}>
          It will never be loaded.
        </DeleteButton>
      </>
    );
  return (
    <Await on={bad}>
      {(all) =>
        all.length === 0 ? (
          <Empty icon={CircleCheck} title="Nothing was refused">
            A record that cannot be stored never stops the rest. It waits here, with the reason, until you mend or discard it.
          </Empty>
        ) : (
          <Card
            title={all.length === 100 ? "The newest 100 bad records" : plural(all.length, "bad record")}
            actions={
              <>
                <ActionButton label="Try all again" icon={RotateCcw} action={() => replay({})} />
                <DeleteButton what="all bad records" at={at}>
                  They will never be loaded.
                </DeleteButton>
              </>
            }
          >
            <Table
              of={all}
              id={(r) => r.id ?? JSON.stringify(r)}
              columns={[
                ["When", (r) => <When time={r.time} />],
                ["Where", (r) => <span title={r.source}>{r.position}</span>],
                ["Why", (r) => r.message],
                ["Record", (r) => <code>{r.record?.slice(0, 300)}</code>, "clip"],
                ["", actions, "actions"],
              ]}
            />
          </Card>
        )
      }
    </Await>
  );
}
