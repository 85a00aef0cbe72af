// Keeps the panel and the address in step. An open panel is one entry of the history, however many things it has shown.

const panel = byId("panel");
const ROUTES = [
  [/^#agent-(.*)$/, (index) => agentPanel(/^\d+$/.test(index) ? +index : index)],
  [/^#diff-(\d+)-(\d+)$/, (first, second) => diffPanel(+first, +second)],
  [/^#trial\/([^/]+\/\w+)\/([^/]+)\/(\d+)$/, (sheet, key, position) => trialPanel(sheet, key, +position)],
];
const routeOf = (hash) => ROUTES.find(([pattern]) => pattern.test(hash));
let panelsAsked = 0;

function openPanel(hash) {
  if (routeOf(location.hash)) history.replaceState(history.state, "", hash);
  else history.pushState({ isPanel: true }, "", hash);
  return drawPanel();
}

// Whoever came by a link to a panel has no earlier entry of this page to go back to.
function leavePanel() {
  if (!routeOf(location.hash)) return;
  if (history.state?.isPanel) return history.back();
  history.replaceState(null, "", location.href.split("#")[0]);
  drawPanel();
}

async function drawPanel({ inPlace } = {}) {
  const asked = ++panelsAsked;
  const [pattern, build] = routeOf(location.hash) ?? [];
  if (!build) return panel.close();
  const failed = (error) => ({ title: "Nothing to show", body: note(sentence(error.message)) });
  root.classList.add("busy");
  const { title, tags, body } = await build(...pattern.exec(location.hash).slice(1)).catch(failed);
  root.classList.remove("busy");
  if (asked !== panelsAsked) return;
  const close = button("Close", leavePanel, { name: "close" });
  const top = make("header", {}, make("div", {}, make("h2", { id: "panel-title" }, title), tags), close);
  keepingFocus(panel, () => panel.replaceChildren(make("article", {}, top, make("div", { className: "body" }, body))));
  if (!panel.open) panel.showModal();
  if (!inPlace) panel.scrollTop = 0;
  if (!panel.firstChild.contains(document.activeElement)) close.focus({ preventScroll: true });
}

function listenForPanels() {
  document.addEventListener("click", (event) => {
    const hash = event.target.closest("a")?.getAttribute("href") ?? "";
    if (!routeOf(hash) || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    openPanel(hash);
  });
  // A selection that begins inside the panel and ends outside it also makes a click on the backdrop.
  let [pressed, released] = [null, null];
  panel.addEventListener("pointerdown", (event) => (pressed = event.target));
  panel.addEventListener("pointerup", (event) => (released = event.target));
  panel.addEventListener("click", () => pressed === panel && released === panel && leavePanel());
  panel.addEventListener("keydown", () => (pressed = null));
  panel.addEventListener("close", () => panel.open || leavePanel());
  addEventListener("hashchange", () => drawPanel());
}
