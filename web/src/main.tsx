import {
  Activity,
  Cpu,
  Database,
  Eye,
  KeyRound,
  Lightbulb,
  Link,
  LogOut,
  type LucideIcon,
  Plug,
  SearchX,
  Shield,
  SquareTerminal,
  SunMoon,
  Users,
  Zap,
} from "lucide-preact";
import { type ComponentChildren, render } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { CreateCollection } from "./collections/create";
import { CollectionPage } from "./collections/detail";
import { Integrations } from "./collections/integrations";
import { Collections } from "./collections/list";
import { apiKey, user } from "./lib/api";
import { href, route } from "./lib/route";
import { store } from "./lib/store";
import { Keys, People } from "./pages/access";
import { Advice } from "./pages/advice";
import { Engines } from "./pages/engines";
import { LambdaPage, Lambdas } from "./pages/lambdas";
import { Overview } from "./pages/overview";
import { Roles } from "./pages/roles";
import { resume, SignIn, signOut } from "./pages/signin";
import { Aliases, Views } from "./pages/views";
import { QueryPage } from "./query/page";
import { closeDialog, Dialogs } from "./ui/form";
import { Button, Empty, Failure, type Parent } from "./ui/kit";
import "./style/base.css";
import "./style/parts.css";
import "./style/query.css";

/** A page gets the parts of the address after its own. */
type Section = [string, LucideIcon, (parts: string[]) => ComponentChildren];

const groups: Record<string, Section[]> = {
  "": [
    ["Overview", Activity, () => <Overview />],
    ["Query", SquareTerminal, () => <QueryPage />],
    ["Lambdas", Zap, ([workspace, name]) => (workspace && name ? <LambdaPage workspace={workspace} name={name} /> : <Lambdas />)],
  ],
  Data: [
    [
      "Collections",
      Database,
      ([workspace, name, tab]) => (workspace && name ? <CollectionPage workspace={workspace} name={name} tab={tab} /> : <Collections />),
    ],
    ["Views", Eye, () => <Views />],
    ["Aliases", Link, () => <Aliases />],
    ["Integrations", Plug, () => <Integrations />],
  ],
  Speed: [
    ["Engines", Cpu, () => <Engines />],
    ["Advice", Lightbulb, () => <Advice />],
  ],
  Access: [
    ["Keys", KeyRound, () => <Keys />],
    ["Users", Users, () => <People />],
    ["Roles", Shield, () => <Roles />],
  ],
};

const theme = store("", { in: localStorage, as: "theme" });

/** Leaves the system's theme, or returns to it. */
function toggleTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  theme.set(theme.get() === other ? "" : other);
}

function Guard({ children }: Parent) {
  const [error] = useErrorBoundary(reportError);
  return error ? (
    <div class="page">
      <Failure error={error} />
    </div>
  ) : (
    children
  );
}

function App() {
  const [who, chosen] = [user.use(), theme.use()];
  const [first, ...parts] = route.use();
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => document.documentElement.style.setProperty("color-scheme", chosen), [chosen]);
  if (who === undefined) return null;
  if (who === null) return <SignIn />;
  const section = first === "new" ? "collections" : first || "overview";
  const page = Object.values(groups)
    .flat()
    .find(([title]) => title.toLowerCase() === section)?.[2];
  return (
    <div class="app">
      <button type="button" class="button skip" onClick={() => main.current?.focus()}>
        Skip to the page
      </button>
      <nav aria-label="Sections">
        <a class="brand" href={href()}>
          <img src="logo.svg" alt="" />
          <span>Basalt</span>
        </a>
        {Object.entries(groups).map(([heading, sections]) => (
          <div key={heading}>
            {heading && <small>{heading}</small>}
            {sections.map(([title, Icon]) => (
              <a
                key={title}
                href={href(title.toLowerCase())}
                title={title}
                aria-current={title.toLowerCase() === section ? "page" : undefined}
              >
                <Icon />
                <span>{title}</span>
              </a>
            ))}
          </div>
        ))}
        <footer>
          <span class="grow muted" title={who}>
            {who}
          </span>
          <Button label="Switch between light and dark" icon={SunMoon} look="icon" onClick={toggleTheme} />
          {apiKey.get() && <Button label="Sign out" icon={LogOut} look="icon" onClick={signOut} />}
        </footer>
      </nav>
      <main ref={main} tabIndex={-1}>
        <Guard key={href(first ?? "", ...parts.slice(0, 2))}>
          {first === "new" ? (
            <CreateCollection />
          ) : (
            (page?.(parts) ?? (
              <Empty icon={SearchX} title="There is no such page">
                Pick one on the left.
              </Empty>
            ))
          )}
        </Guard>
      </main>
      <Dialogs />
    </div>
  );
}

addEventListener("hashchange", () => {
  closeDialog();
  if (route.get()[0] === "sign-in") resume();
});
// A file dropped beside its target would otherwise replace the console.
for (const type of ["dragover", "drop"] as const) {
  addEventListener(type, (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
}
render(<App />, document.body);
resume();
