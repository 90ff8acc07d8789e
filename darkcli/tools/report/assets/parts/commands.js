// A shell command, with a button that copies it.

function commandLine(command) {
  const code = html("code", {}, command);
  const button = html("button", { class: "action on-screen" }, "Copy");
  async function copy() {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // a page from plain http has no clipboard
    }
  }
  on("blur", () => (button.textContent = "Copy"), button);
  return html("div", { class: "command" }, code, on("click", copy, button));
}
