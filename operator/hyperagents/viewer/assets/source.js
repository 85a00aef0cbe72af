// Where documents come from: a saved page holds them, and a live one asks its server.

const isLive = "live" in root.dataset;
// Keep the token in storage, which is private to this port, for gate.js. Remove it from the address, which people share.
const token = isLive && remembered("token", new URLSearchParams(location.search).get("token"));
if (isLive) {
  history.replaceState(history.state, "", location.pathname + location.hash);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (link?.origin === location.origin && link.pathname !== location.pathname) link.search = `token=${token}`;
  });
}

function unpack() {
  const text = atob(byId("details").textContent);
  const bytes = new Uint8Array(text.length).map((_, place) => text.charCodeAt(place));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const held = await unpack();
let state = held.state;
const fetched = new Map();

async function ask(path, options) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`api/${path}`, { headers, ...options }).catch(() => {
    throw new Error("the server does not answer; is `hyperagents view` still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? null : response.json();
}

// Undefined for a document that a saved page had no room for.
async function get(path) {
  if (!isLive) return held[path];
  if (!fetched.has(path)) fetched.set(path, ask(path.split("/").map(encodeURIComponent).join("/")));
  return fetched.get(path).catch((error) => {
    fetched.delete(path);
    throw error;
  });
}

// A split's tasks never change, so they are fetched again only when agents have been evaluated on more of them.
async function getSheet(sheet) {
  const grid = await get(`scores/${sheet}`);
  if (!grid) throw new Error(`this report has no tasks of ${sheet.replace("/", ", ")}`);
  if ((await get(`tasks/${sheet}`)).length < grid.size) fetched.delete(`tasks/${sheet}`);
  return { ...grid, tasks: await get(`tasks/${sheet}`) };
}

function forgetDocuments() {
  for (const path of fetched.keys()) if (!path.startsWith("tasks/")) fetched.delete(path);
}
