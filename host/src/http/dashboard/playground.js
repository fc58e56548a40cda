// A box in which to try a script.

import { link } from "./address.js";
import { Refusal, request } from "./api.js";
import { action, checkbox, fill, h, problem, select, stopwatch, submitByKey } from "./dom.js";
import { runPanel } from "./run.js";

const FIRST_SCRIPTS = {
  script: "for (const server of await mcp.listServers()) {\n  console.log(server);\n}\n",
  python: "for server in await mcp.list_servers():\n    print(server)\n",
};

export function playground() {
  const language = select("Language", [
    ["typescript", "TypeScript"],
    ["javascript", "JavaScript"],
    ["python", "Python"],
  ]);
  const editor = h("textarea", {
    className: "editor",
    ariaLabel: "Script",
    spellcheck: false,
    autocapitalize: "off",
    value: FIRST_SCRIPTS.script,
  });
  const background = checkbox("In the background");
  background.element.title = "It goes on without this page, and can wait for approvals";
  const button = action("Run", run, "primary");
  const result = h("div", { className: "result", ariaLive: "polite" });
  const isUntouched = () => Object.values(FIRST_SCRIPTS).includes(editor.value);
  /** @type {ReturnType<typeof runPanel> | undefined} */
  let panel;

  submitByKey(editor, button);
  language.addEventListener("change", () => {
    if (isUntouched()) editor.value = FIRST_SCRIPTS[language.value === "python" ? "python" : "script"];
  });

  async function run() {
    const body = { code: editor.value, language: language.value, background: background.box.checked };
    // The server cancels the run of a client that hangs up. A background run has a button of its own.
    const asking = new AbortController();
    panel = undefined;
    fill(result, stopwatch("Running", body.background ? undefined : asking));
    try {
      panel = runPanel((await request("execute", { body, signal: asking.signal })).id, { isBrief: true });
    } catch (error) {
      return fill(result, error instanceof Refusal ? problem(error) : cutShort(asking.signal.aborted));
    }
    fill(result, panel.element);
    await panel.refresh({ waits: true });
  }

  return {
    element: h(
      "section",
      "card stack",
      h("div", "heading", h("h2", {}, "Try a script"), background.element, language, button),
      editor,
      h("p", "muted", "Its tool calls are real, and follow this server's policy."),
      result,
    ),
    language,
    refresh: async () => panel?.refresh(),
    /** @param {string} line */
    insert(line) {
      if (isUntouched()) editor.value = "";
      editor.setRangeText(`${line}\n`, editor.selectionStart, editor.selectionEnd, "end");
      editor.focus();
    },
  };
}

/** @param {boolean} wasStopped */
function cutShort(wasStopped) {
  return h(
    "p",
    "notice warn",
    wasStopped ? "Stopped. " : "The server did not answer. ",
    "Calls that were already sent may have taken effect. ",
    h("a", { href: link("runs") }, "See what it did"),
  );
}
