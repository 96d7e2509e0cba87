import { ScanSearch } from "lucide-preact";
import { useRef, useState } from "preact/hooks";
import { call, change, path } from "../lib/api";
import { useAction, useLoad } from "../lib/load";
import { href } from "../lib/route";
import { DEFAULT_WORKSPACE, fullName } from "../lib/sql";
import type { Sample } from "../lib/types";
import { answersOf, Dialog, Input, NewName, showDialog } from "../ui/form";
import { Button, Card, Failure, Page } from "../ui/kit";
import { DropZone, Refusals, SourceFields, sampleFile, sourceOf, Transformation, transforms, UNCHANGED, useUpload } from "./intake";
import { kinds } from "./kinds";

const DAY = 86_400;
const origins = [{ name: "file", title: "File upload" }, ...kinds, { name: "api", title: "Nothing yet" }];
const nameFrom = (file?: File) =>
  file?.name
    .replace(/\..*/s, "")
    .replace(/[^A-Za-z0-9]+/g, "_")
    .replace(/^_|_$/g, "")
    .slice(0, 100);

export function CreateCollection() {
  const form = useRef<HTMLFormElement>(null);
  const [origin, setOrigin] = useState("file");
  const [workspace, setWorkspace] = useState(DEFAULT_WORKSPACE);
  const [files, setFiles] = useState<File[]>([]);
  const [asked, setAsked] = useState<{ source?: object; at: number }>({ at: 0 });
  const [sql, setSql] = useState(UNCHANGED);
  const { run, busy, error } = useAction();
  const { send, progress } = useUpload();
  // A collection whose upload failed stays, and trying again goes on with it.
  const made = useRef("");

  const kind = kinds.find((k) => k.name === origin);
  const file = origin === "file" ? files[0] : undefined;
  const answers = () => answersOf(form.current as HTMLFormElement);
  const sample = useLoad(
    `${origin} ${asked.at}`,
    async (signal): Promise<Sample> => {
      if (file) return sampleFile(workspace, file, signal);
      if (!kind || !asked.source) return { documents: [], notes: [] };
      const { data } = await call<{ data: Sample }>("POST", path`ws/${workspace}/samples/source`, asked.source, { signal, exact: true });
      return data.documents.length ? data : { ...data, notes: ["The source can be reached, and has no records yet.", ...data.notes] };
    },
    { once: true },
  );

  const create = async () => {
    const given = answers();
    const to = { workspace: given.text("workspace"), name: given.text("name") };
    const settings = {
      description: given.text("description"),
      retention_secs: Number(given.text("days")) * DAY || undefined,
      field_mapping_query: transforms(sql) ? { sql } : undefined,
    };
    if (made.current === fullName(to) && file) await change("PUT", path`ws/${to.workspace}/collections/${to.name}`, settings);
    else
      await change("POST", path`ws/${to.workspace}/collections`, { ...settings, name: to.name, sources: kind && [sourceOf(kind, given)] });
    made.current = fullName(to);
    const report = await send(to, file ? files : []).catch((failure) => {
      throw new Error(`The collection was made, but the upload failed: ${failure.message}`);
    });
    if (!form.current) return;
    if (report.refused)
      addEventListener(
        "hashchange",
        () =>
          showDialog(
            <Dialog title="Some records were refused" wide>
              <Refusals report={report} />
            </Dialog>,
          ),
        { once: true },
      );
    location.assign(href("collections", to.workspace, to.name, file ? "schema" : "sources"));
  };
  const submit = (event: Event) => {
    event.preventDefault();
    run(create);
  };
  return (
    <Page
      title="New collection"
      about="No schema is needed: Basalt finds the fields, and indexes them all."
      up={["Collections", href("collections")]}
    >
      <form class="form" ref={form} onSubmit={submit}>
        <Card title="1. Where is the data?">
          <div class="choices">
            {origins.map(({ name, title }) => (
              <Button
                key={name}
                label={title}
                pressed={name === origin}
                onClick={() => {
                  setOrigin(name);
                  setAsked({ at: asked.at + 1 });
                }}
              />
            ))}
          </div>
          {origin === "file" && (
            <DropZone
              files={files}
              onFiles={(chosen) => {
                setFiles(chosen);
                setAsked({ at: asked.at + 1 });
              }}
            />
          )}
          {origin === "api" && <p class="muted">The collection starts empty. Write to it with INSERT, the REST API or basalt load.</p>}
          {kind && (
            <>
              <SourceFields key={kind.name} kind={kind} />
              <div>
                <Button
                  label={asked.source && !sample.data && !sample.error ? "Connecting…" : "Test and preview"}
                  icon={ScanSearch}
                  onClick={() => setAsked({ source: sourceOf(kind, answers()), at: asked.at + 1 })}
                />
              </div>
            </>
          )}
        </Card>
        <Card
          title="2. Reshape it, if you like"
          actions={<span class="muted">Rename, cast, hash or filter with SQL, before anything is stored</span>}
        >
          <Transformation sql={sql} onChange={setSql} sample={sample} />
        </Card>
        <Card title="3. Name it">
          <NewName name={nameFrom(file)} onWorkspace={setWorkspace} />
          <div class="pair">
            <Input name="description" label="Description" />
            <Input
              name="days"
              label="Documents expire"
              options={[
                ["", "Never"],
                ["1", "After a day"],
                ["7", "After a week"],
                ["30", "After 30 days"],
                ["365", "After a year"],
              ]}
            />
          </div>
        </Card>
        <Failure error={error} />
        <footer class="pinned">
          {progress}
          <Button label={busy ? "Creating…" : "Create collection"} look="primary" disabled={busy || (origin === "file" && !file)} />
        </footer>
      </form>
    </Page>
  );
}
