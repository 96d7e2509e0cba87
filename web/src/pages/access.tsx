import { KeyRound, Pencil, Plus } from "lucide-preact";
import { change, path, rows } from "../lib/api";
import { useGet, useLoad } from "../lib/load";
import { ActionButton, type Answers, Checks, DeleteButton, Dialog, FormDialog, Input, NAME_HINT, Opens, showDialog } from "../ui/form";
import { Await, Empty, Page, Snippet, Status, Table, Titled, When } from "../ui/kit";
import { type Policy, useRoleNames } from "./roles";

interface Key {
  name: string;
  user: string;
  role?: string;
  state: string;
  row_policies: Policy[];
  expiry_time?: string;
  last_access_time?: string;
}

interface User {
  email: string;
  first_name: string;
  last_name: string;
  roles: string[];
  created_at: string;
}

/** The user and key that always exist, and cannot be changed. */
const ADMIN = "admin";
const DAY = 86_400_000;

function NewKey({ user = "self" }: { user?: string }) {
  const roles = useRoleNames();
  const create = async (form: Answers) => {
    const [days, filter] = [Number(form.text("days")), form.text("filter").trim()];
    const made = await change<{ name: string; key: string }>("POST", path`users/${user}/apikeys`, {
      name: form.text("name"),
      role: form.text("role") || undefined,
      expiry_time: days ? new Date(Date.now() + days * DAY) : undefined,
      row_policies: filter ? [{ filter }] : undefined,
    });
    showDialog(
      <Dialog title={`The key ${made.name}`}>
        <p>Copy it now. The server keeps only a hash, so it cannot be shown again.</p>
        <Snippet text={made.key} />
        <p class="muted">
          Send it as the header <code>Authorization: ApiKey …</code>, or give it as the password of a PostgreSQL client.
        </p>
      </Dialog>,
    );
  };
  return (
    <FormDialog title={user === "self" ? "New API key" : `New API key for ${user}`} submit="Create" onSubmit={create}>
      <Input name="name" label="Name" hint={NAME_HINT} required />
      <div class="pair">
        <Input name="role" label="May do" options={[["", "All that its user may"], ...roles]} />
        <Input
          name="days"
          label="Expires"
          options={[
            ["", "Never"],
            ["1", "In a day"],
            ["30", "In 30 days"],
            ["365", "In a year"],
          ]}
        />
      </div>
      <Input
        name="filter"
        label="Sees only rows where"
        placeholder="tenant_id = 7"
        hint="The condition applies to every collection, and the key cannot write."
      />
    </FormDialog>
  );
}

function keyActions(key: Key) {
  const at = path`users/${key.user}/apikeys/${key.name}`;
  const [verb, state] = key.state === "ACTIVE" ? ["Suspend", "SUSPENDED"] : ["Resume", "ACTIVE"];
  return key.user === ADMIN && key.name === ADMIN ? (
    <span class="muted">Built in</span>
  ) : (
    <>
      <ActionButton label={verb} action={() => change("POST", at, { state })} />
      <DeleteButton what={`key ${key.name}`} at={at}>
        Whatever uses it is refused from then on.
      </DeleteButton>
    </>
  );
}

export function Keys() {
  const keys = useLoad("keys", (signal) => rows<Key>("SHOW API KEYS", signal));
  return (
    <Page
      title="API keys"
      about="Give each application its own key, with no more rights than it needs."
      actions={
        <Opens label="New key" icon={Plus} look="primary">
          <NewKey />
        </Opens>
      }
    >
      <Await on={keys}>
        {(all) => (
          <Table
            of={all}
            id={(key) => `${key.user}/${key.name}`}
            columns={[
              ["Name", (key) => <Titled name={key.name} />],
              ["User", (key) => key.user],
              [
                "May do",
                (key) => (
                  <>
                    {key.role ?? "All that its user may"}
                    {key.row_policies.map((p) => (
                      <div key={p.filter} class="muted">
                        where <code>{p.filter}</code>
                      </div>
                    ))}
                  </>
                ),
              ],
              ["State", (key) => <Status state={key.expiry_time && Date.parse(key.expiry_time) < Date.now() ? "expired" : key.state} />],
              ["Last used", (key) => <When time={key.last_access_time} />],
              ["Expires", (key) => <When time={key.expiry_time} />],
              ["", keyActions, "actions"],
            ]}
            empty={
              <Empty icon={KeyRound} title="No keys to manage">
                A key that is limited in any way sees only the keys that it made.
              </Empty>
            }
          />
        )}
      </Await>
    </Page>
  );
}

function UserForm({ of }: { of?: User }) {
  const save = (form: Answers) => {
    const body = { first_name: form.text("first"), last_name: form.text("last"), roles: form.all("roles") };
    return of ? change("POST", path`users/${of.email}`, body) : change("POST", "users", { ...body, email: form.text("email") });
  };
  return (
    <FormDialog title={of ? `Edit ${of.email}` : "New user"} submit={of ? "Save" : "Create"} onSubmit={save}>
      {!of && <Input name="email" label="Email or user name" hint="No mail is sent: make them a key afterwards." required />}
      <div class="pair">
        <Input name="first" label="First name" value={of?.first_name} />
        <Input name="last" label="Last name" value={of?.last_name} />
      </div>
      <Checks label="Roles" name="roles" of={useRoleNames()} checked={of?.roles ?? ["read-only"]} />
    </FormDialog>
  );
}

const userActions = (u: User) => (
  <>
    <Opens label="New key" look="quiet">
      <NewKey user={u.email} />
    </Opens>
    {u.email !== ADMIN && (
      <>
        <Opens label={`Edit ${u.email}`} icon={Pencil} look="icon">
          <UserForm of={u} />
        </Opens>
        <DeleteButton what={`user ${u.email}`} at={path`users/${u.email}`}>
          Their keys go too, and the views and lambdas that they made stop working.
        </DeleteButton>
      </>
    )}
  </>
);

export function People() {
  return (
    <Page
      title="Users"
      about="A user holds roles, and signs in with an API key."
      actions={
        <Opens label="New user" icon={Plus} look="primary">
          <UserForm />
        </Opens>
      }
    >
      <Await on={useGet<User[]>("users")}>
        {(all) => (
          <Table
            of={all}
            id={(u) => u.email}
            columns={[
              ["User", (u) => <Titled name={u.email} about={`${u.first_name} ${u.last_name}`.trim()} />],
              [
                "Roles",
                (u) =>
                  u.roles.map((role) => (
                    <span key={role} class="chip">
                      {role}
                    </span>
                  )),
              ],
              ["Created", (u) => <When time={u.created_at} />],
              ["", userActions, "actions"],
            ]}
          />
        )}
      </Await>
    </Page>
  );
}
