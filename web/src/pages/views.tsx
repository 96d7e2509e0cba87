import { Eye, Link, Pencil, Play, Plus } from "lucide-preact";
import { useRef } from "preact/hooks";
import { change, path } from "../lib/api";
import { useGet } from "../lib/load";
import { fullName } from "../lib/sql";
import type { Collection, View } from "../lib/types";
import { browse } from "../query/sidebar";
import { SqlEditor } from "../ui/editor";
import { type Answers, Checks, DeleteButton, FormDialog, Input, NewName, Opens } from "../ui/form";
import { Await, Button, type Column, Empty, Page, type Parent, Table, Titled, When } from "../ui/kit";

const PLURALS = { view: "views", alias: "aliases" };
type Kind = keyof typeof PLURALS;
const at = (kind: Kind, of: View) => path`ws/${of.workspace}/${PLURALS[kind]}/${of.name}`;

function Definition({ kind, of, body, children }: Parent & { kind: Kind; of?: View; body: (form: Answers) => object }) {
  const save = (form: Answers) => {
    const shared = { ...body(form), description: form.text("description") };
    return of
      ? change("POST", at(kind, of), shared)
      : change("POST", path`ws/${form.text("workspace")}/${PLURALS[kind]}`, { ...shared, name: form.text("name") });
  };
  return (
    <FormDialog title={of ? `Edit ${fullName(of)}` : `New ${kind}`} submit={of ? "Save" : "Create"} wide={kind === "view"} onSubmit={save}>
      {!of && <NewName />}
      <Input name="description" label="Description" value={of?.description} />
      {children}
    </FormDialog>
  );
}

function ViewForm({ of }: { of?: View }) {
  const sql = useRef(of?.query_sql ?? "");
  const onChange = (text: string) => {
    sql.current = text;
  };
  return (
    <Definition kind="view" of={of} body={() => ({ query: sql.current })}>
      <div class="boxed">
        <SqlEditor label="The view's query" value={sql.current} placeholder="SELECT … FROM …" onChange={onChange} />
      </div>
    </Definition>
  );
}

function AliasForm({ of }: { of?: View }) {
  const collections = useGet<Collection[]>("collections").data ?? [];
  return (
    <Definition kind="alias" of={of} body={(form) => ({ collections: form.all("collections") })}>
      <Checks label="Stands for" name="collections" of={collections.map(fullName)} checked={of?.collections} />
    </Definition>
  );
}

const columns = (kind: Kind, definition: Column<View>, Form: typeof ViewForm): Column<View>[] => [
  ["Name", (v) => <Titled name={fullName(v)} about={v.description} />],
  definition,
  ["Changed", (v) => <When time={v.modified_at} />],
  [
    "",
    (v) => (
      <>
        <Button label={`Query ${fullName(v)}`} icon={Play} look="icon" onClick={() => browse(v)} />
        <Opens label={`Edit ${fullName(v)}`} icon={Pencil} look="icon">
          <Form of={v} />
        </Opens>
        <DeleteButton what={`${kind} ${fullName(v)}`} at={at(kind, v)}>
          Queries that name it will fail. No document is deleted.
        </DeleteButton>
      </>
    ),
    "actions",
  ],
];

export function Views() {
  return (
    <Page
      title="Views"
      about="A view is a saved query that others can read like a collection."
      actions={
        <Opens label="New view" icon={Plus} look="primary">
          <ViewForm />
        </Opens>
      }
    >
      <Await on={useGet<View[]>("views")}>
        {(all) => (
          <Table
            of={all}
            id={fullName}
            columns={columns("view", ["Query", (v) => <code title={v.query_sql}>{v.query_sql}</code>, "clip"], ViewForm)}
            empty={
              <Empty icon={Eye} title="No views yet">
                Use one to name a join that you keep writing, or to share some fields of a collection and hide the rest.
              </Empty>
            }
          />
        )}
      </Await>
    </Page>
  );
}

export function Aliases() {
  return (
    <Page
      title="Aliases"
      about="An alias is a second name for a collection, or for several."
      actions={
        <Opens label="New alias" icon={Plus} look="primary">
          <AliasForm />
        </Opens>
      }
    >
      <Await on={useGet<View[]>("aliases")}>
        {(all) => (
          <Table
            of={all}
            id={fullName}
            columns={columns("alias", ["Stands for", (v) => v.collections?.join(", "), "clip"], AliasForm)}
            empty={
              <Empty icon={Link} title="No aliases yet">
                Have your application query an alias. You can then load a new collection and switch to it in one step, with no failed query.
              </Empty>
            }
          />
        )}
      </Await>
    </Page>
  );
}
