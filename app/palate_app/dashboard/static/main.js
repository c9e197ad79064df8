import { hasKey, setKey, signOut } from "./api.js";
import { data } from "./data.js";
import { card, field, fill, h, muted, redrawing, reporting, showAlert } from "./dom.js";
import { explore } from "./explore.js";
import { models } from "./models.js";
import { overview } from "./overview.js";

const VIEWS = { overview, models, explore, data };
const main = document.querySelector("main");
const draw = redrawing(main, async (view, name) => [h("h1", {}, name), await view()]);

function signIn() {
  const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const submit = () => {
    setKey(key.value.trim());
    return route();
  };
  fill(main, h("div", { class: "narrow" }, card("Sign in",
    h("form", { onsubmit: submit }, field("Admin key", key), h("button", {}, "Sign in")),
    muted("Run ", h("code", {}, "palate keys"), " on the server to see it."))));
  key.focus();
}

async function route() {
  if (location.hash.startsWith("#key=")) {
    setKey(decodeURIComponent(location.hash.slice("#key=".length)));
    history.replaceState(null, "", "#overview");
  }
  document.querySelector("nav").hidden = document.getElementById("sign-out").hidden = !hasKey();
  if (!hasKey()) return signIn();
  const name = Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "overview";
  const links = [...document.querySelectorAll("nav a")];
  for (const link of links) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  showAlert(null);
  await draw(VIEWS[name], links.find((link) => link.ariaCurrent).textContent);
}

document.getElementById("sign-out").addEventListener("click", signOut);
addEventListener("hashchange", reporting(route));
reporting(route)();
