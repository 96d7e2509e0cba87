import { ApiError, apiKey, call, user } from "../lib/api";
import { asError, useAction } from "../lib/load";
import { href, route } from "../lib/route";
import { store } from "../lib/store";
import { forgetEverything } from "../query/drafts";
import { answersOf, closeDialog, Input } from "../ui/form";
import { Button, Failure, useTitle } from "../ui/kit";

const trouble = store<Error | undefined>(undefined);
const lastUser = store("", { in: localStorage, as: "user" });

/** Signs in, or throws. A server without authentication takes any key, even none. */
async function signIn(key: string) {
  if (!/^[!-~]*$/.test(key)) throw new Error("That is not an API key, which has no spaces or accents.");
  apiKey.set(key);
  try {
    const { email } = await call<{ email: string }>("GET", "users/self").catch((error) => {
      if (error instanceof ApiError && error.status === 403) return { email: "restricted key" };
      throw error;
    });
    if (email !== lastUser.get()) forgetEverything();
    lastUser.set(email);
    trouble.set(undefined);
    closeDialog();
    user.set(email);
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) apiKey.set("");
    throw error;
  }
}

export function signOut() {
  apiKey.set("");
  forgetEverything();
  user.set(null);
}

/** Signs in with the link in the address, or else with the tab's key. */
export async function resume() {
  const [page, code] = route.get();
  try {
    if (page === "sign-in") {
      history.replaceState(null, "", href());
      route.set([]);
      const reply = await fetch("sign-in", { method: "POST", headers: { "Sign-In-Code": code ?? "" } });
      if (reply.ok) apiKey.set(await reply.text());
      else trouble.set(new Error(await reply.text()));
    }
    await signIn(apiKey.get());
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 401)) trouble.set(asError(error));
    user.set(null);
  }
}

export function SignIn() {
  useTitle("Sign in");
  const { run, busy, error } = useAction();
  const earlier = trouble.use();
  const submit = (event: Event) => {
    event.preventDefault();
    run(() =>
      signIn(
        answersOf(event.target as HTMLFormElement)
          .text("key")
          .trim(),
      ),
    );
  };
  return (
    <main class="signin">
      <form class="card form" onSubmit={submit}>
        <h1 class="brand">
          <img src="logo.svg" alt="" />
          Sign in to Basalt
        </h1>
        <Input name="key" label="API key" type="password" placeholder="basalt_…" required />
        <Failure error={error ?? earlier} />
        <Button label="Sign in" look="primary" disabled={busy} />
        <p class="muted">
          When it starts, the server logs which file holds the admin key, unless you gave it one in <code>BASALT_ADMIN_KEY</code>. The key
          stays in this tab until you close it.
        </p>
      </form>
    </main>
  );
}
