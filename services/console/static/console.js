// The script of every page. It shows times in the reader's zone, keeps live regions up to date, makes a double
// click count once, and passes a sign-in link's token to its form. The server renders all HTML.

const retryDelay = 2000;

const formats = {
  datetime: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }),
  clock: new Intl.DateTimeFormat(undefined, { timeStyle: "medium" }),
  full: new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" }),
  relative: new Intl.RelativeTimeFormat("en"),
};

function relativeTime(date) {
  const seconds = (date - Date.now()) / 1000;
  if (Math.abs(seconds) < 60) return seconds > 5 ? "in under a minute" : "just now";
  if (Math.abs(seconds) > 7 * 86400) return formats.datetime.format(date);
  const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, n]) => Math.abs(seconds) >= n);
  return formats.relative.format(Math.round(seconds / size), unit);
}

function showTimes(root) {
  for (const time of root.querySelectorAll("time[data-style]")) {
    const date = new Date(time.dateTime);
    const { style } = time.dataset;
    const text = style === "relative" ? relativeTime(date) : formats[style].format(date);
    if (time.textContent !== text) time.textContent = text;
    time.title = formats.full.format(date);
  }
}

// On a phone, a table's row is a list in which each cell shows its column's heading.
function labelCells(root) {
  for (const table of root.querySelectorAll("table.table")) {
    const labels = [...(table.tHead?.rows[0]?.cells ?? [])].map((cell) =>
      cell.querySelector(".visually-hidden") ? "" : cell.textContent.trim());
    for (const cell of table.querySelectorAll(":scope > tbody > tr > *")) {
      if (cell.colSpan === 1) cell.dataset.label ??= labels[cell.cellIndex] ?? "";
    }
  }
}

function prepare(root) {
  showTimes(root);
  labelCells(root);
}

// patch makes an element equal to its new version while it keeps the nodes that stay. Focus, selected text,
// typed text and open details therefore survive. An item of a list needs an id to keep them when it moves.
function patch(current, next) {
  if (current.nodeType !== Node.ELEMENT_NODE) {
    if (current.nodeValue !== next.nodeValue) current.nodeValue = next.nodeValue;
    return;
  }
  const belongsToReader = (name) => name === "open" && current.localName === "details";
  for (const name of current.getAttributeNames()) {
    if (!next.hasAttribute(name) && !belongsToReader(name)) current.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (current.getAttribute(name) !== value && !belongsToReader(name)) current.setAttribute(name, value);
  }
  patchChildren(current, next);
}

function patchChildren(current, next) {
  const keyOf = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  const unused = Map.groupBy(current.childNodes, keyOf);
  const children = [...next.childNodes].map((child) => {
    const kept = unused.get(keyOf(child))?.shift();
    if (kept) patch(kept, child);
    return kept ?? child;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  children.forEach((child, i) => {
    if (current.childNodes[i] !== child) current.insertBefore(child, current.childNodes[i] ?? null);
  });
}

// A page's own script can listen for "region:before" and "region:after", which bubble from the region.
function updateRegion(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  prepare(template.content);
  const next = template.content.firstElementChild;
  const current = next && document.getElementById(next.id);
  if (!current) return;
  const focused = document.activeElement;
  current.dispatchEvent(new Event("region:before", { bubbles: true }));
  patch(current, next);
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  current.dispatchEvent(new Event("region:after", { bubbles: true }));
}

function showConnection(problem) {
  const notice = document.getElementById("connection");
  const text = problem && `${problem} What you see may be out of date, and will update by itself.`;
  if (notice.textContent !== text) notice.textContent = text;
}

// statusOfPage returns the HTTP status that a reload would get, or 503 if the console does not answer.
function statusOfPage() {
  return fetch(location.href, { method: "HEAD" }).then((response) => response.status, () => 503);
}

// followRegions keeps one stream open while the tab is visible. A hidden tab has none, because a browser
// allows only six connections to a host.
function followRegions() {
  let source;
  let ended = false;
  const connect = () => {
    source?.close();
    if (document.hidden || ended) return;
    const opened = (source = new EventSource(location.href));
    const on = (name, handle) => opened.addEventListener(name, (event) => handle(JSON.parse(event.data)));
    on("region", updateRegion);
    on("current", () => showConnection(""));
    on("unavailable", showConnection);
    on("reload", () => {
      opened.close();
      location.reload();
    });
    on("end", () => {
      ended = true;
      opened.close();
      showConnection("");
    });
    opened.onerror = async () => {
      opened.close();
      const status = await statusOfPage();
      if (source !== opened) return;
      if ([401, 403, 404].includes(status)) return location.reload();
      if (status !== 200) showConnection("The console or its NATS server does not answer.");
      setTimeout(() => source === opened && connect(), retryDelay);
    };
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

async function reloadWhenAvailable() {
  if ((await statusOfPage()) < 502) location.reload();
  else setTimeout(reloadWhenAvailable, retryDelay);
}

// offerSignIn moves a link's token from the address bar to the form, so that it stays out of the history.
function offerSignIn() {
  const form = document.getElementById("login");
  const token = location.hash.match(/^#signin-(\w+)/)?.[1];
  if (!form || !token) return;
  history.replaceState(null, "", location.pathname);
  form.elements.token.value = token;
  form.hidden = false;
  document.getElementById("login-help").hidden = true;
  form.querySelector("button").focus();
}

// ignoreRepeatedClick makes a double click submit a form once. The form's key cannot ensure that, because the page
// can change between the clicks. The second click would then send a new key, or reach another turn's Stop button.
function ignoreRepeatedClick(event) {
  if (event.detail > 1 && event.target.closest("button")?.type === "submit") event.preventDefault();
}

prepare(document);
addEventListener("click", ignoreRepeatedClick);
setInterval(() => showTimes(document), 20000);
offerSignIn();
addEventListener("hashchange", offerSignIn);
if (document.querySelector("[data-live]")) followRegions();
if (document.querySelector("[data-retry]")) setTimeout(reloadWhenAvailable, retryDelay);
