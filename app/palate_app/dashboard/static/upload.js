// Any change to the form reads the file again. Only Import stores it.
import { byId, redraw, say } from "./page.js";
import { NoAnswer, ask } from "./server.js";

const form = byId("upload");
const file = form.elements.file;
let [latest, isStoring] = [0, false];

function show(message, heading) {
  const [title, text] = ["h3", "p"].map((tag) => document.createElement(tag));
  [title.textContent, text.textContent, text.className] = [heading, message, "notice"];
  byId("reading").replaceChildren(title, text);
}

async function send(isTrial) {
  if (isStoring || !file.files.length) return;
  const [mine, name, body] = [++latest, file.files[0].name, new FormData(form)];
  if (isTrial) body.set("dry_run", "true");
  isStoring = !isTrial;
  byId("working").hidden = false;
  byId("working").lastElementChild.textContent = `${isTrial ? "Reading" : "Importing"} ${name}`;
  let heading = "Not imported";
  try {
    await file.files[0].slice(0, 1).arrayBuffer().catch(() => {
      file.value = "";
      throw new Error("The file has changed since you chose it. Choose it again.");
    });
    const found = await ask("admin/dashboard/upload", "json", { method: "POST", body });
    heading = found.notice;
    if (mine === latest) redraw(byId("reading"), found.html);
  } catch (error) {
    const isUnknown = error instanceof NoAnswer && !isTrial;
    if (isUnknown) heading = "Interrupted";
    const message = isUnknown
      ? "The connection was lost, and some rows may have been stored. The list of imports below will say."
      : error.message;
    if (mine === latest) show(message, `${heading}: ${name}`);
  }
  if (mine !== latest) return;
  [isStoring, byId("working").hidden] = [false, true];
  if (byId("uploading").hidden) say("notice", `${heading}: ${name}. See Data.`);
  dispatchEvent(new Event("changed"));
}

form.addEventListener("change", ({ target }) => {
  if (isStoring) return;
  // The choice of columns was for another table.
  if (target === file || target.name === "kind") byId("reading").replaceChildren();
  send(true);
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  send(false);
});
addEventListener("beforeunload", (event) => isStoring && event.preventDefault());
