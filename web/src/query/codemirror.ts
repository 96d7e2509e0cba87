import { acceptCompletion, autocompletion, closeBrackets, closeBracketsKeymap, closeCompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { keywordCompletionSource, SQLDialect } from "@codemirror/lang-sql";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { search, searchKeymap } from "@codemirror/search";
import { drawSelection, EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { type Span, statementAt } from "../lib/sql";
import { completer } from "./complete";

export interface EditorOptions {
  label: string;
  value: string;
  placeholder?: string;
  /** The fields of _input, in a transformation. */
  inputFields?: string[];
  problem?: { at: number; message: string };
  /** Gets the whole text, and the part that running would run. */
  onChange: (text: string, current: Span) => void;
  onRun?: () => void;
}

export type Editor = ReturnType<typeof createEditor>;

const dialect = SQLDialect.define({
  keywords: `select from where group by having order limit offset as on using join inner left right full cross outer lateral union all
    except intersect distinct with recursive and or not in is like ilike between exists case when then else end cast try_cast unnest
    over partition window filter qualify asc desc nulls interval values insert into update set delete returning create alter drop
    collection table view alias workspace index describe explain analyze show copy truncate hint option`.replace(/\s+/g, " "),
  types: "int bigint float decimal string bool boolean bytes date datetime timestamp array object geography",
  builtin: "undefined",
  identifierQuotes: '"`',
  specialVar: "$",
});

const highlights = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--keyword)" },
  { tag: tags.string, color: "var(--string)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--number)" },
  { tag: [tags.typeName, tags.standard(tags.name)], color: "var(--typed)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

const theme = EditorView.theme({
  "&": { height: "100%", fontSize: "13.5px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6" },
  ".cm-content": { padding: "10px 0" },
  ".cm-gutters": { background: "var(--surface)", color: "var(--faint)", border: "none", paddingLeft: "6px" },
  ".cm-cursor": { borderLeftColor: "var(--text)" },
  ".cm-placeholder": { color: "var(--faint)" },
  ".cm-selectionBackground, &.cm-focused > .cm-scroller > .cm-selectionLayer .cm-selectionBackground": { background: "var(--selection)" },
  ".cm-panels": { background: "var(--sunken)", color: "var(--text)" },
  ".cm-textfield, .cm-button": { background: "var(--surface)" },
  ".cm-tooltip": { background: "var(--surface)", border: "1px solid var(--line)", borderRadius: "6px", boxShadow: "var(--shadow)" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": { fontFamily: "var(--mono)", fontSize: "13px", maxHeight: "16em" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "3px 10px" },
  ".cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--selection)", color: "var(--text)" },
  ".cm-completionDetail": { color: "var(--muted)", fontStyle: "normal", marginLeft: "1.5em" },
  ".cm-completionMatchedText": { textDecoration: "none", fontWeight: "700" },
  ".cm-tooltip.cm-completionInfo": { padding: "8px 10px" },
  // The library would draw this with an image in a data: URL, which the content security policy forbids.
  ".cm-lintRange-error": { backgroundImage: "none", textDecoration: "underline wavy var(--bad)", textUnderlineOffset: "3px" },
});

/** Left to itself, Chromium would keep the replaced text's colour in a style attribute, and report that the policy forbids it. */
const typeOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { from, to } = view.state.selection.main;
    if (inputType !== "insertText" || !data || from === to) return false;
    const typed = () => view.state.update(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    if (!view.state.facet(EditorView.inputHandler).some((handle) => handle(view, from, to, data, typed))) view.dispatch(typed());
    return true;
  },
});

export function createEditor(parent: HTMLElement, options: () => EditorOptions) {
  const current = (): Span => {
    const { from, to, head } = view.state.selection.main;
    return from < to ? { text: view.state.sliceDoc(from, to), from } : statementAt(view.state.doc.toString(), head);
  };
  const run = () => {
    closeCompletion(view);
    options().onRun?.();
    return true;
  };
  // In a shadow root the library adopts its style sheets. Elsewhere it adds a <style>, which the policy forbids.
  const root = parent.attachShadow({ mode: "open" });
  const view = new EditorView({
    root,
    parent: root,
    doc: options().value,
    extensions: [
      keymap.of([
        { key: "Mod-Enter", run },
        { key: "Tab", run: acceptCompletion },
        ...closeBracketsKeymap,
        ...defaultKeymap,
        ...historyKeymap,
        ...searchKeymap,
      ]),
      lineNumbers(),
      EditorView.lineWrapping,
      history(),
      drawSelection(),
      bracketMatching(),
      closeBrackets(),
      search({ top: true }),
      dialect,
      syntaxHighlighting(highlights),
      autocompletion({ icons: false, override: [completer(keywordCompletionSource(dialect, true), () => options().inputFields)] }),
      placeholder(options().placeholder ?? ""),
      theme,
      typeOverSelection,
      EditorView.contentAttributes.of({ "aria-label": options().label }),
      EditorView.updateListener.of((update) => {
        if (update.docChanged || update.selectionSet) options().onChange(update.state.doc.toString(), current());
      }),
    ],
  });
  return {
    current,
    focus: () => view.focus(),
    destroy: () => view.destroy(),
    insert(text: string) {
      view.dispatch(view.state.replaceSelection(text));
      view.focus();
    },
    /** Underlines the word at an offset, or nothing. */
    mark(at?: number, message = "") {
      const { state } = view;
      const from = Math.max(0, Math.min(at ?? 0, state.doc.toString().trimEnd().length - 1));
      const to = state.wordAt(from + 1 > state.doc.length ? from : from + 1)?.to ?? Math.min(from + 1, state.doc.length);
      view.dispatch(setDiagnostics(state, at === undefined ? [] : [{ from, to, message, severity: "error" }]));
    },
  };
}
