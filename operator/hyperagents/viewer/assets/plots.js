// Draws the plots with Vega. `ast` makes it interpret expressions, since the page's policy forbids eval.

const ERRORS_ONLY = 1;
const drawn = new Map();

async function drawPlot(figure) {
  const plot = state.plots[figure.dataset.plot];
  figure.hidden = !plot;
  if (!plot) return;
  const frame = figure.lastElementChild;
  const width = Math.max(frame.clientWidth, plot.leastWidth);
  const key = JSON.stringify([plot, width]);
  const before = drawn.get(figure);
  if (before?.key === key) return;

  const holder = make("div", {});
  const spec = { ...structuredClone(plot.spec), width, autosize: { type: "fit-x", contains: "padding" } };
  // Vega warns of each layer that has no rows, such as the edges of a tree that is only its seed.
  const options = { ast: true, actions: false, renderer: "svg", logLevel: ERRORS_ONLY };
  const { view, finalize } = await vegaEmbed(holder, spec, options);
  view.addEventListener("click", (_, item) => item?.datum?.agent >= 0 && openPanel(`#agent-${item.datum.agent}`));
  const hadFocus = frame.contains(document.activeElement) && agentOf(document.activeElement);
  figure.firstElementChild.replaceChildren(plot.title, small(plot.note));
  frame.replaceChildren(holder);
  before?.finalize();
  drawn.set(figure, { key, finalize });
  if (figure.dataset.plot === "tree") prepareTree(frame, hadFocus, !before);
}

// One after another, so that an older drawing never replaces a newer one.
let drawing = Promise.resolve();
function drawPlots() {
  const figures = [...document.querySelectorAll("[data-plot]")];
  const drawAll = async () => {
    // Each one's width depends on which of the others are shown.
    for (const figure of figures) figure.hidden = !state.plots[figure.dataset.plot];
    for (const figure of figures) await drawPlot(figure);
  };
  return (drawing = drawing.then(drawAll, drawAll));
}

// The tree is one stop for Tab. Within it left leads to the parent, right to a child, and up and down along a column.
const treeNodes = () => [...document.querySelectorAll("#plot-tree .mark-symbol.role-mark path[aria-label]")];
const agentOf = (node) => node.__data__?.datum;
const nodeOf = (index) => treeNodes().find((node) => agentOf(node).agent === index);

function prepareTree(frame, hadFocus, isNew) {
  for (const node of treeNodes()) {
    node.setAttribute("role", "link");
    node.removeAttribute("aria-roledescription");
  }
  const start = nodeOf(hadFocus?.agent ?? state.best ?? 0);
  if (!start) return;
  rove(frame, start);
  if (hadFocus) start.focus({ preventScroll: true });
  if (isNew) frame.scrollLeft += start.getBoundingClientRect().x - frame.getBoundingClientRect().x - frame.clientWidth / 2;
}

function walkTree(event) {
  const here = agentOf(event.target);
  if (!here || event.altKey || event.metaKey) return;
  if (event.key === "Enter") {
    event.preventDefault();
    return openPanel(`#agent-${here.agent}`);
  }
  const nearest = (sign) =>
    treeNodes()
      .filter((node) => agentOf(node).column === here.column && (agentOf(node).row - here.row) * sign > 0)
      .sort((a, b) => (agentOf(a).row - agentOf(b).row) * sign)[0];
  const move = {
    ArrowLeft: () => nodeOf(state.agents[here.agent].parent),
    ArrowRight: () => nodeOf(state.agents[here.agent].children[0]),
    ArrowUp: () => nearest(-1),
    ArrowDown: () => nearest(1),
  }[event.key];
  if (!move) return;
  event.preventDefault();
  const next = move();
  if (!next) return;
  rove(event.currentTarget, next);
  next.focus();
}
