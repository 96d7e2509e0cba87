import { API, change, path } from "../lib/api";
import { href } from "../lib/route";
import { fullName } from "../lib/sql";
import type { LambdaVersion, Parameter } from "../lib/types";
import { type Answers, Checks, Dialog, FormDialog, Input, NewName, showDialog } from "../ui/form";
import { Snippet } from "../ui/kit";
import { type Draft, editDraft } from "./drafts";

const shellWord = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

/** A command that posts to the API. It names the variable that holds a key, and never the key. */
export const curl = (to: string, body: unknown) =>
  `curl ${shellWord(API + to)} \\\n  -H "Authorization: ApiKey $BASALT_API_KEY" \\\n  -H 'Content-Type: application/json' \\\n  -d ${shellWord(JSON.stringify(body))}`;

export const CallOf = ({
  lambda,
  at = "tags/latest",
  parameters = lambda.sql.default_parameters,
}: {
  lambda: LambdaVersion;
  at?: string;
  parameters?: Parameter[];
}) => <Snippet label="Copy curl" text={curl(path`ws/${lambda.workspace}/lambdas/${lambda.name}/` + at, { parameters })} />;

export function SaveLambda({ draft, sql, parameters }: { draft: Draft; sql: string; parameters: Parameter[] }) {
  const save = async (form: Answers) => {
    const [workspace, name] = [form.text("workspace"), form.text("name")];
    const defaults = parameters.filter((p) => form.all("defaults").includes(p.name));
    const body = { description: form.text("description"), sql: { query: sql, default_parameters: defaults } };
    const saved =
      draft.lambda && fullName(draft.lambda) === fullName({ workspace, name })
        ? await change<LambdaVersion>("POST", path`ws/${workspace}/lambdas/${name}/versions?create=true`, body)
        : await change<LambdaVersion>("POST", path`ws/${workspace}/lambdas`, { ...body, name });
    editDraft(draft.id, { title: name, lambda: { workspace, name } });
    showDialog(
      <Dialog title={`Saved ${fullName(saved)}`} wide>
        <p>
          Your application can call it now. Put an <a href={href("keys")}>API key</a> in <code>BASALT_API_KEY</code>, and run:
        </p>
        <CallOf lambda={saved} parameters={parameters} />
        <p>
          <a href={href("lambdas", workspace, name)}>See its versions and tags</a>
        </p>
      </Dialog>,
    );
  };
  const filled = parameters.filter((p) => p.value).map((p) => p.name);
  return (
    <FormDialog title="Save as a lambda" submit="Save" onSubmit={save}>
      <p class="muted">
        A lambda is a query with its own address, which an application calls with parameters.
        {draft.lambda && " Keeping the name adds a version."}
      </p>
      <NewName {...draft.lambda} />
      <Input name="description" label="Description" />
      {filled.length > 0 && <Checks label="Keep the present value as the default of" name="defaults" of={filled} checked={filled} />}
    </FormDialog>
  );
}
