// The script of Chat and Approvals. In Chat it sends the forms without leaving the page, keeps unsent text, and
// follows the end of the conversation. The server renders the messages.

// The server enforces these limits too. Checking here saves an upload that would be refused.
const maxFiles = 10;
const maxFileSize = 50 * 1024 * 1024;

const scroller = document.getElementById("chat-scroll");
const composer = document.getElementById("composer");
const hasKeyboard = !matchMedia("(pointer: coarse)").matches;

function showError(text) {
  document.getElementById("chat-error").textContent = text;
}

// post returns the path that the server names, or null after it has shown why the request failed.
async function post(url, body) {
  showError("");
  try {
    const response = await fetch(url, { method: "POST", body, headers: { Accept: "text/plain" } });
    if (response.status === 204) return response.headers.get("Location");
    const isOurs = response.headers.get("Content-Type")?.startsWith("text/plain");
    showError(isOurs ? await response.text() : `The request failed with status ${response.status}. Try again.`);
  } catch {
    showError("The console did not answer. Try again: nothing will run twice.");
  }
  return null;
}

// followEnd keeps the latest message in view, unless the reader has scrolled up.
function followEnd() {
  let following = true;
  const scrollToEnd = () => {
    if (following) scroller.scrollTop = scroller.scrollHeight;
  };
  let previousTop = 0;
  scroller.addEventListener("scroll", () => {
    const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
    if (atEnd || scroller.scrollTop < previousTop) following = atEnd;
    previousTop = scroller.scrollTop;
  });
  scroller.addEventListener("region:after", scrollToEnd);
  new ResizeObserver(scrollToEnd).observe(scroller);
  scrollToEnd();
  return () => {
    following = true;
    scrollToEnd();
  };
}

const jumpToEnd = scroller && followEnd();

// The forms among the messages are a reply's buttons, Stop and Remove.
scroller?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = new URLSearchParams(new FormData(event.target, event.submitter));
  if (!(await post(event.target.action, body))) return;
  jumpToEnd();
  if (hasKeyboard) composer?.elements.text.focus();
});

function randomKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

// keepDraft stores the text and its key in the tab, so that a reload neither loses it nor sends it twice. A draft
// belongs to the form's address, and moves with it when the first message has started a conversation.
function keepDraft({ text, key }) {
  const currentName = () => `draft-${composer.dataset.draftOwner}-${composer.getAttribute("action")}`;
  let name = currentName();
  try {
    const draft = JSON.parse(sessionStorage.getItem(name));
    if (draft) [text.value, key.value] = [draft.text, draft.key];
  } catch {
    // Without storage, the text lasts only as long as the page.
  }
  return () => {
    try {
      sessionStorage.removeItem(name);
      name = currentName();
      if (text.value) sessionStorage.setItem(name, JSON.stringify({ text: text.value, key: key.value }));
    } catch {
      // As above.
    }
  };
}

// chooseFiles collects files from the picker, from pasting and from dropping.
function chooseFiles({ files: picker, text }) {
  const chosen = new Set();
  const show = () => {
    document.getElementById("composer-files").replaceChildren(...[...chosen].map((file) => {
      const item = document.createElement("li");
      const button = item.appendChild(document.createElement("button"));
      button.type = "button";
      button.ariaLabel = `Remove ${file.name}`;
      button.appendChild(document.createElement("bdi")).textContent = file.name;
      button.onclick = () => {
        remove([file]);
        text.focus();
      };
      return item;
    }));
  };
  const remove = (files) => {
    for (const file of files) chosen.delete(file);
    show();
  };
  const add = (files) => {
    showError("");
    for (const file of files) {
      if (file.size > maxFileSize) showError(`${file.name} is over the limit of 50 MB, so it was not attached.`);
      else if (chosen.size === maxFiles) showError(`A message can have ${maxFiles} files, so the rest were not attached.`);
      else chosen.add(file);
    }
    show();
    text.focus();
  };
  picker.addEventListener("change", () => {
    add([...picker.files]);
    picker.value = "";
  });
  text.addEventListener("paste", (event) => {
    // Office programs copy a picture of the text together with the text.
    if (!event.clipboardData.files.length || event.clipboardData.types.includes("text/plain")) return;
    event.preventDefault();
    add(event.clipboardData.files);
  });
  for (const type of ["dragover", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      if (type === "drop") add(event.dataTransfer.files);
    });
  }
  return { all: () => [...chosen], remove };
}

function setUpComposer() {
  const { text, key } = composer.elements;
  const saveDraft = keepDraft(composer.elements);
  const files = chooseFiles(composer.elements);
  const hint = document.getElementById("composer-hint");
  const usualHint = hasKeyboard ? hint.textContent : "";
  const fitText = () => {
    text.style.height = "auto";
    text.style.height = `${text.scrollHeight}px`;
  };
  const hasContent = () => text.value.trim() !== "" || files.all().length > 0;
  let sending = false;
  let sendAgain = false;

  // send leaves the text in the box until the server has stored it.
  const send = async () => {
    const sent = { text: text.value, files: files.all() };
    const body = new FormData(composer);
    body.delete("files");
    for (const file of sent.files) body.append("files", file);
    saveDraft();
    sending = true;
    const slow = setTimeout(() => (hint.textContent = sent.files.length ? "Uploading…" : "Sending…"), 300);
    const path = await post(composer.action, body);
    clearTimeout(slow);
    hint.textContent = usualHint;
    sending = false;
    const again = sendAgain;
    sendAgain = false;
    if (!path) return;

    // The person may have gone on typing.
    if (text.value.startsWith(sent.text)) text.value = text.value.slice(sent.text.length);
    key.value = randomKey();
    files.remove(sent.files);
    composer.action = path; // Until a new conversation's page is there, further messages go to it too.
    saveDraft();
    fitText();
    jumpToEnd();
    if (again && hasContent()) await send();
    else if (path !== location.pathname) location.assign(path);
  };

  composer.addEventListener("submit", (event) => {
    event.preventDefault();
    if (sending) sendAgain = true;
    else if (hasContent()) send();
  });
  text.addEventListener("keydown", (event) => {
    // A phone's keyboard has no Shift and Enter, so Enter starts a new line there.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard) return;
    event.preventDefault();
    composer.requestSubmit();
  });
  text.addEventListener("input", () => {
    saveDraft();
    fitText();
  });
  hint.textContent = usualHint;
  fitText();
  if (hasKeyboard) text.focus();
}

// guardAnswers ignores a click just after a request has left the list. The requests below it move up, so the
// click could answer one that the approver has not read.
function guardAnswers(list) {
  const pause = 1000;
  let before = [];
  let movedAt = -pause;
  list.addEventListener("region:before", () => (before = [...list.querySelectorAll("section")]));
  list.addEventListener("region:after", () => {
    if (before.some((request) => !request.isConnected)) movedAt = performance.now();
  });
  list.addEventListener("click", (event) => {
    if (event.target.closest("button") && performance.now() - movedAt < pause) event.preventDefault();
  });
}

if (composer) setUpComposer();
const waitingRequests = document.getElementById("approvals-waiting");
if (waitingRequests) guardAnswers(waitingRequests);
