// Keeps the panel and the address in step. Each view of the panel is a history entry, and closing goes back past them all.

const panel = byId("panel");
const ROUTES = [
  [/^#agent-(.*)$/, (index) => agentPanel(/^\d+$/.test(index) ? +index : index)],
  [/^#diff-(\d+)-(\d+)$/, (first, second) => diffPanel(+first, +second)],
  [/^#trial\/([^/]+\/\w+)\/([^/]+)\/(\d+)$/, (sheet, key, position) => trialPanel(sheet, key, +position)],
];
const MOST_ENTRIES = 40;
const routeOf = (hash) => ROUTES.find(([pattern]) => pattern.test(hash));
// How many entries lead back to where the panel was closed, or to the link that opened it.
const depth = () => history.state?.depth ?? 0;
let panelsAsked = 0;
let isLeaving = false;

// Where the reader is in the panel.
function placeInPanel() {
  return {
    top: panel.scrollTop,
    rows: [...panel.querySelectorAll("tbody")].map((body) => body.rows.length),
    opened: [...panel.querySelectorAll("details")].map((each) => each.open),
    focused: panel.contains(document.activeElement) && document.activeElement.getAttribute("href"),
  };
}

async function unfold(body, { rows, opened }) {
  body.querySelectorAll("details").forEach((each, number) => (each.open = opened[number]));
  for (const [number, list] of body.querySelectorAll("tbody").entries()) {
    const more = list.parentElement.nextElementSibling;
    while (list.rows.length < rows[number] && more?.onclick && more.parentElement && !more.hidden) await more.onclick();
  }
}

function openPanel(hash) {
  const isOpen = Boolean(routeOf(location.hash));
  const isAnotherDiff = [hash, location.hash].every((each) => each.startsWith("#diff-"));
  // A browser forgets all but its last 50 entries, and could then not go back to the first.
  if (hash === location.hash || isAnotherDiff || depth() >= MOST_ENTRIES) {
    history.replaceState({ ...history.state, place: null }, "", hash);
  } else {
    if (isOpen) history.replaceState({ ...history.state, place: placeInPanel() }, "");
    history.pushState({ depth: depth() + 1, followsPanel: isOpen }, "", hash);
  }
  return drawPanel();
}

function leavePanel() {
  if (isLeaving || !routeOf(location.hash)) return;
  isLeaving = true;
  if (depth()) history.go(-depth());
  else followHistory();
}

function followHistory() {
  // Whoever came by a link to a panel has no earlier entry of this page to go back to.
  if (isLeaving && routeOf(location.hash)) history.replaceState(null, "", location.href.split("#")[0]);
  isLeaving = false;
  drawPanel();
}

async function drawPanel({ inPlace } = {}) {
  const asked = ++panelsAsked;
  const [pattern, build] = routeOf(location.hash) ?? [];
  if (!build) return panel.close();
  const failed = (error) => ({ title: "Nothing to show", body: note(sentence(error.message)) });
  root.classList.add("busy");
  const { title, tags, body } = await build(...pattern.exec(location.hash).slice(1)).catch(failed);
  const content = make("div", { className: "body" }, body);
  const place = inPlace ? placeInPanel() : history.state?.place;
  if (place) await unfold(content, place);
  root.classList.remove("busy");
  if (asked !== panelsAsked) return;
  const close = button("Close", leavePanel, { name: "close" });
  const back = history.state?.followsPanel && button("Back", () => history.back(), { name: "back" });
  const top = make("header", {}, back, make("div", {}, make("h2", { id: "panel-title" }, title), tags), close);
  keepingFocus(panel, () => panel.replaceChildren(make("article", {}, top, content)));
  if (!panel.open) panel.showModal();
  if (!inPlace) {
    panel.scrollTop = place?.top ?? 0;
    [...content.querySelectorAll("a")].find((each) => each.getAttribute("href") === place?.focused)?.focus({ preventScroll: true });
  }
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
  addEventListener("popstate", followHistory);
}
