import { Pencil, Plus, X } from "lucide-preact";
import { useState } from "preact/hooks";
import { change, path } from "../lib/api";
import { plural } from "../lib/format";
import { useGet } from "../lib/load";
import { type Answers, DeleteButton, FormDialog, Input, NAME_HINT, Opens, Picker } from "../ui/form";
import { Await, Button, Page, Table, Titled } from "../ui/kit";
import { Branch } from "../ui/tree";

interface Privilege {
  action: string;
  resource_name?: string;
}

export interface Policy {
  workspace?: string;
  collection?: string;
  filter: string;
}

interface Role {
  role_name: string;
  description: string;
  privileges: Privilege[];
  row_policies: Policy[] | null;
}

const ALL = "*ALL*";
const BUILT_IN = ["admin", "member", "read-only"];

export const useRoleNames = () => useGet<Role[]>("roles").data?.map((role) => role.role_name) ?? BUILT_IN;

/** Where an action applies, and what lists those places. */
const scopes = [
  { title: "In workspaces", ending: /_WS$/, list: "ws" },
  { title: "On the whole database", ending: /_GLOBAL$|_DEFAULT_QUERY_VI$/ },
  { title: "With integrations", ending: /_INTEGRATION$/, list: "integrations" },
  { title: "On engines", ending: /(?<!_DEFAULT_QUERY)_VI$/, list: "virtualinstances" },
];

const plain = (action: string) =>
  action
    .replace("DELETE_WS", "DELETE_WORKSPACE")
    .replace(/_(GLOBAL|WS)$/, "")
    .toLowerCase()
    .replaceAll("_", " ")
    .replace(/\bws\b/, "workspace")
    .replace(/\bvi\b/, "engine");
const place = (name?: string) => (name === ALL || !name ? "all" : name);
const same = (a: Privilege, b: Privilege) => a.action === b.action && a.resource_name === b.resource_name;

function Places({ list, value, onPick }: { list: string; value: string; onPick: (name: string) => void }) {
  const all = useGet<{ name: string; rrn?: string }[]>(list).data ?? [];
  return (
    <Picker
      label="For"
      value={value}
      options={[[ALL, "All of them"], ...all.map((one) => [one.rrn ?? one.name, one.name] as const)]}
      onPick={onPick}
    />
  );
}

function Grants({
  scope,
  actions,
  held,
  toggle,
}: {
  scope: (typeof scopes)[number];
  actions: string[];
  held: Privilege[];
  toggle: (p: Privilege) => void;
}) {
  const [resource, setResource] = useState(scope.list && ALL);
  return (
    <>
      {scope.list && <Places list={scope.list} value={resource ?? ALL} onPick={setResource} />}
      <div class="checks columns">
        {actions
          .filter((action) => scope.ending.test(action))
          .map((action) => {
            const privilege = { action, resource_name: resource };
            return (
              <label key={action} title={action}>
                <input type="checkbox" checked={held.some((p) => same(p, privilege))} onChange={() => toggle(privilege)} /> {plain(action)}
              </label>
            );
          })}
      </div>
    </>
  );
}

const PrivilegeChips = ({ of, onRemove }: { of: Privilege[]; onRemove?: (p: Privilege) => void }) => (
  <div>
    {of.map((p) => (
      <span class="chip" key={`${p.action} ${p.resource_name}`} title={p.action}>
        {plain(p.action)}
        {p.resource_name && <span class="muted">in {place(p.resource_name)}</span>}
        {onRemove && <Button label={`Remove ${plain(p.action)}`} icon={X} look="icon" onClick={() => onRemove(p)} />}
      </span>
    ))}
  </div>
);

function RoleForm({ of, actions }: { of?: Role; actions: string[] }) {
  const [held, setHeld] = useState(of?.privileges ?? []);
  const [policies, setPolicies] = useState(of?.row_policies ?? []);
  const toggle = (p: Privilege) => setHeld(held.some((old) => same(old, p)) ? held.filter((old) => !same(old, p)) : [...held, p]);
  const save = (form: Answers) => {
    const [workspaces, collections] = [form.all("workspace"), form.all("collection")];
    const kept = form
      .all("filter")
      .map((filter, i) => ({ workspace: workspaces[i], collection: collections[i], filter }))
      .filter((p) => p.filter.trim());
    const body = { description: form.text("description"), privileges: held, row_policies: kept };
    return of ? change("POST", path`roles/${of.role_name}`, body) : change("POST", "roles", { ...body, role_name: form.text("name") });
  };
  const given = (name?: string) => (name === ALL ? "" : name);
  return (
    <FormDialog title={of ? `Edit ${of.role_name}` : "New role"} submit={of ? "Save" : "Create"} wide onSubmit={save}>
      <div class="pair">
        {!of && <Input name="name" label="Name" hint={NAME_HINT} required />}
        <Input name="description" label="Description" value={of?.description} />
      </div>
      <div>
        {scopes.map((scope, i) => (
          <Branch key={scope.title} label={<span class="strong">{scope.title}</span>} open={i === 0}>
            {() => <Grants scope={scope} actions={actions} held={held} toggle={toggle} />}
          </Branch>
        ))}
      </div>
      <PrivilegeChips of={held} onRemove={toggle} />
      {policies.map((p, i) => (
        <div class="pair" key={i}>
          <Input name="filter" label="Sees only rows where" value={p.filter} placeholder="tenant_id = 7" hint="Empty removes the policy" />
          <Input name="workspace" label="In workspace" value={given(p.workspace)} placeholder="All" />
          <Input name="collection" label="In collection" value={given(p.collection)} placeholder="All" />
        </div>
      ))}
      <div>
        <Button label="Add a row policy" icon={Plus} onClick={() => setPolicies([...policies, { filter: "" }])} />
      </div>
    </FormDialog>
  );
}

export function Roles() {
  const roles = useGet<Role[]>("roles");
  // The admin's role lists every action that the server knows.
  const actions = roles.data?.find((role) => role.role_name === "admin")?.privileges.map((p) => p.action) ?? [];
  const actionsOf = (role: Role) =>
    BUILT_IN.includes(role.role_name) ? (
      <span class="muted">Built in</span>
    ) : (
      <>
        <Opens label={`Edit ${role.role_name}`} icon={Pencil} look="icon">
          <RoleForm of={role} actions={actions} />
        </Opens>
        <DeleteButton what={`role ${role.role_name}`} at={path`roles/${role.role_name}`}>
          It must not be in use.
        </DeleteButton>
      </>
    );
  const allows = (role: Role) => (
    <>
      <Branch label={plural(role.privileges.length, "privilege")}>{() => <PrivilegeChips of={role.privileges} />}</Branch>
      {role.row_policies?.map((p) => (
        <div key={JSON.stringify(p)} class="muted">
          Rows of {place(p.workspace)}.{place(p.collection)} where <code>{p.filter}</code>
        </div>
      ))}
    </>
  );
  return (
    <Page
      title="Roles"
      about="A role says what its users and keys may do, and which rows they see."
      actions={
        <Opens label="New role" icon={Plus} look="primary" disabled={!roles.data}>
          <RoleForm actions={actions} />
        </Opens>
      }
    >
      <Await on={roles}>
        {(all) => (
          <Table
            of={all}
            id={(role) => role.role_name}
            columns={[
              ["Role", (role) => <Titled name={role.role_name} about={role.description} />],
              ["Allows", allows],
              ["", actionsOf, "actions"],
            ]}
          />
        )}
      </Await>
    </Page>
  );
}
