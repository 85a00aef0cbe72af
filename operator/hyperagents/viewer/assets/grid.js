// The grid of tasks by agents. It draws one page of rows and columns, whatever the run's size.

const GRID_ROWS = 15;
const GRID_COLUMNS = 20;
const filters = document.querySelector("#tasks form")?.elements;
const gridPage = { rows: 0, columns: 0 };
const isTest = (sheet) => sheet.endsWith("/test");
const isWrong = (score) => score != null && score < 1;
const trialHash = (sheet, key, position) => `#trial/${sheet}/${key}/${position}`;
let gridsAsked = 0;

// The best agent and the seed always come first, so that they are on the screen.
function orderedColumns(columns) {
  const score = (column) => state.agents[column.agent]?.score ?? -1;
  const place = (column) => (column.agent === null ? 3 : column.agent === state.best ? 0 : column.agent === 0 ? 1 : 2);
  const order = filters.agents.value === "top" ? (a, b) => score(b) - score(a) : (a, b) => b.agent - a.agent;
  const lineage = new Set([null, 0, ...state.lineage]);
  return columns
    .filter((column) => filters.agents.value !== "lineage" || lineage.has(column.agent))
    .sort((a, b) => place(a) - place(b) || order(a, b));
}

function matchingPositions(tasks, columns) {
  const words = filters.search.value.trim().toLowerCase();
  const best = columns.find((column) => column.agent === state.best);
  const scores = (position) => columns.map((column) => column.scores[position]).filter((score) => score != null);
  const passes = {
    all: () => true,
    best: (position) => isWrong(best?.scores[position]),
    every: (position) => scores(position).length > 0 && scores(position).every(isWrong),
    mixed: (position) => new Set(scores(position)).size > 1,
  }[filters.show.value];
  const isFound = ({ id, input }) => !words || [id, input.head, input.tail].some((text) => text.toLowerCase().includes(words));
  return [...tasks.keys()].filter((position) => isFound(tasks[position]) && passes(position));
}

function paged(name, noun, items, size) {
  const pages = Math.ceil(items.length / size);
  const page = (gridPage[name] = Math.max(0, Math.min(gridPage[name], pages - 1)));
  const shown = items.slice(page * size, (page + 1) * size);
  const turn = (words, step) => {
    const go = () => ((gridPage[name] = page + step), drawGrid());
    // Not `disabled`, which would drop the focus on the last page.
    const ariaDisabled = String(page + step < 0 || page + step >= pages);
    return button(words, go, { name: words + name, ariaLabel: `${words} ${noun}`, ariaDisabled });
  };
  const range = pages > 1 ? `${count(page * size + 1)} to ${count(page * size + shown.length)} of ` : "";
  const words = `${range}${count(items.length)} ${items.length === 1 ? noun.slice(0, -1) : noun}`;
  return [shown, make("span", {}, words, pages > 1 && [turn("Previous", -1), turn("Next", 1)])];
}

function scoreCell(sheet, column, task, position) {
  const score = column.scores[position];
  if (score == null) return make("td", {});
  const words = score === 1 ? "✓" : score === 0 ? "✗" : score.toFixed(2).replace(/^0/, "");
  const ariaLabel = `${column.title} on ${task.id}: ${+score.toFixed(3)}`;
  const cell = make("a", { href: trialHash(sheet, column.key, position), tabIndex: -1, ariaLabel }, words);
  cell.style.setProperty("--score", `${score * 100}%`);
  return make("td", {}, cell);
}

function columnTitle({ key, title, agent }) {
  const role = key.endsWith("-ensemble") ? "ens." : agent === null ? "control" : agent === state.best ? "best" : agent === 0 && "seed";
  const name = agent === null ? title : Object.assign(link(agent), { tabIndex: -1, ariaLabel: title });
  return make("th", { scope: "col" }, name, small(role));
}

async function gridOf(sheet) {
  if (isTest(sheet) && !state.showsTest) return revealOffer();
  const { tasks, columns: all } = await getSheet(sheet);
  const ordered = orderedColumns(all);
  const [positions, rowPager] = paged("rows", "tasks", matchingPositions(tasks, ordered), GRID_ROWS);
  const [columns, columnPager] = paged("columns", "columns", ordered, GRID_COLUMNS);
  const rows = positions.map((position) => {
    const task = tasks[position];
    const name = make("th", { scope: "row" }, make("span", {}, task.brief), small(task.id));
    return make("tr", {}, name, columns.map((column) => scoreCell(sheet, column, task, position)));
  });
  const head = make("thead", {}, make("tr", {}, make("th", {}, "Task"), columns.map(columnTitle)));
  const table = make("div", { className: "scrolls" }, make("table", {}, head, make("tbody", {}, rows)));
  return [rows.length ? table : note("No task matches."), make("p", { className: "pagers", role: "status" }, rowPager, columnPager)];
}

async function drawGrid() {
  const sheets = state.sheets.filter((sheet) => isLive || state.showsTest || !isTest(sheet));
  byId("tasks").hidden = !sheets.length;
  if (!sheets.length) return;
  const hidden = isLive ? "Test tasks are hidden until you choose their split." : "Test tasks are left out; report --test-tasks includes them.";
  const hasTest = state.sheets.some(isTest);
  byId("test-note").textContent = state.showsTest ? "Test tasks are shown, which was counted as a look at the test split." : hasTest ? hidden : "";
  if (String([...filters.sheet.options].map((option) => option.value)) !== String(sheets)) {
    const chosen = sheets.includes(filters.sheet.value) ? filters.sheet.value : sheets[0];
    filters.sheet.replaceChildren(...sheets.map((sheet) => new Option(sheet.replace("/", ", "), sheet, false, sheet === chosen)));
  }
  const asked = ++gridsAsked;
  const content = await gridOf(filters.sheet.value).catch((error) => note(sentence(error.message)));
  if (asked !== gridsAsked) return;
  const grid = byId("grid");
  const scrolled = grid.querySelector(".scrolls")?.scrollLeft ?? 0;
  keepingFocus(grid, () => grid.replaceChildren(...present([content])));
  grid.querySelector(".scrolls")?.scrollTo(scrolled, 0);
  const stop = grid.querySelector("table a:focus") ?? grid.querySelector("td a");
  if (stop) rove(grid, stop);
}

// The grid is one stop for Tab, and the arrow keys move within it.
function walkGrid(event) {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  const cell = event.target.closest("td, th");
  if (!step || !cell || event.altKey || event.metaKey) return;
  event.preventDefault();
  const rows = cell.closest("table").rows;
  let [row, column, next] = [cell.parentElement.rowIndex, cell.cellIndex, null];
  while (!next && rows[(row += step[0])]?.cells[(column += step[1])]) next = rows[row].cells[column].querySelector("a");
  if (!next) return;
  rove(event.currentTarget, next);
  next.focus();
}
