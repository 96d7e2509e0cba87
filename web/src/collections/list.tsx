import { Database, FolderPlus, Play, Plus, Sparkles } from "lucide-preact";
import { change } from "../lib/api";
import { bytes, count, plural } from "../lib/format";
import { useGet } from "../lib/load";
import { go, href } from "../lib/route";
import { fullName } from "../lib/sql";
import type { Collection } from "../lib/types";
import { browse } from "../query/sidebar";
import { ActionButton, FormDialog, Input, NAME_HINT, Opens } from "../ui/form";
import { Await, Button, Empty, Page, Status, Table, Titled, When } from "../ui/kit";
import { loadExample } from "./example";

export const NoCollections = () => (
  <Empty
    icon={Database}
    title="Bring some data"
    action={
      <>
        <Button label="Load a file or connect a source" icon={Plus} look="primary" onClick={() => go("new")} />
        <ActionButton label="Try example data" icon={Sparkles} look={undefined} action={loadExample} />
      </>
    }
  >
    A collection takes documents of any shape and indexes every field, so there is no schema to design. You can query it the moment it
    loads.
  </Empty>
);

export function stateOf({ status, sources }: Collection) {
  if (status !== "READY") return "offline";
  return ["ERROR", "PROCESSING", "SUSPENDED"].find((state) => sources.some((s) => s.status.state === state)) ?? status;
}

export const CollectionTable = ({ of }: { of: Collection[] }) => (
  <Table
    of={of}
    id={fullName}
    columns={[
      ["Name", (c) => <Titled name={fullName(c)} about={c.description} to={href("collections", c.workspace, c.name)} />],
      [
        "State",
        (c) => (
          <>
            <Status state={stateOf(c)} /> {c.sources.length > 0 && <span class="muted">{plural(c.sources.length, "source")}</span>}
          </>
        ),
      ],
      ["Documents", (c) => count(c.stats.doc_count), "number"],
      ["Size", (c) => bytes(c.stats.total_size), "number"],
      ["Created", (c) => <When time={c.created_at} />],
      ["", (c) => <Button label="Query" title={`Query ${fullName(c)}`} icon={Play} look="quiet" onClick={() => browse(c)} />, "actions"],
    ]}
    empty={<NoCollections />}
  />
);

export function Collections() {
  const actions = (
    <>
      <Opens label="New workspace" icon={FolderPlus}>
        <FormDialog title="New workspace" submit="Create" onSubmit={(form) => change("POST", "ws", { name: form.text("name") })}>
          <p class="muted">A workspace is a folder for collections, views and lambdas, and the unit in which roles grant access.</p>
          <Input name="name" label="Name" hint={NAME_HINT} required />
        </FormDialog>
      </Opens>
      <Button label="New collection" icon={Plus} look="primary" onClick={() => go("new")} />
    </>
  );
  return (
    <Page title="Collections" about="Documents of any shape, with every field indexed." actions={actions}>
      <Await on={useGet<Collection[]>("collections", 3000)}>{(all) => <CollectionTable of={all} />}</Await>
    </Page>
  );
}
