import { fetchFile, fetchRows, fetchSettings } from "./calls.js";
import { buildUserTranslations, findStaleRows, getAppliedCorrections, isPending, mergeRows, overlayCorrections } from "./corrections.js";
import { deleteExpiredJobs, deleteJob, loadEdits, loadJob, saveEdits, saveJob } from "./storage.js";
import { openEditor, resetTable, showRows } from "./table.js";

const SOURCE_DRAFT_KEY = "source"; // the storage key of text that is typed but not translated yet
const elements = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
// A job is one input with its options and its rows. The URL's fragment is its ID. The file name and the
// result that are displayed both come from `job`. `corrections` and `drafts` map a row's index to a text.
const state = { pairs: [], maxBytes: Infinity, job: null, corrections: {}, drafts: {}, activeRequest: null };

// Aborts the request in flight, then runs `task`, which returns the final status text.
async function runRequest(status, task) {
  state.activeRequest?.abort();
  const controller = (state.activeRequest = new AbortController());
  elements.error.textContent = "";
  elements.progress.removeAttribute("value");
  setStatus(status, true);
  try {
    status = await task(controller.signal);
  } catch (error) {
    status = controller.signal.aborted ? "Stopped." : "";
    if (!controller.signal.aborted) elements.error.textContent = error.message;
  }
  if (state.activeRequest === controller) setStatus(status, false);
}

function setStatus(text, busy) {
  elements.status.textContent = text;
  elements.progress.hidden = elements.stop.hidden = !busy;
  elements.download.hidden = busy || !state.job?.rows?.length;
  elements.resume.hidden = busy || !needsRequest();
  elements.clear.hidden = busy || !state.job?.isPasted;
  elements.result.setAttribute("aria-busy", busy);
}

function showProgress({ done, total }) {
  if (done < total) Object.assign(elements.progress, { max: total, value: done });
  else elements.progress.removeAttribute("value");
  if (total) elements.status.textContent = done < total ? `${done} of ${formatCount(total, "sentence")}` : "Checking the context…";
}

function showStorageError(error) {
  elements.warning.textContent = `Browser storage failed (${error?.name}). Download before you reload or leave this page.`;
}

function showResult() {
  const rows = state.job?.rows ?? [];
  elements.result.hidden = !rows.length;
  showRows(overlayCorrections(rows, state.corrections));
}

function storeEdits() {
  saveEdits(state.job.id, { corrections: state.corrections, drafts: state.drafts }).catch(showStorageError);
}

function storeSourceDraft(text) {
  saveEdits(SOURCE_DRAFT_KEY, text || null).catch(showStorageError);
}

// Replaces all that is displayed. `job` may be null.
function openJob(job, edits) {
  Object.assign(state, { job }, edits ?? { corrections: getAppliedCorrections(job?.rows ?? []), drafts: {} });
  elements.name.textContent = getUploadedJob()?.name ?? "";
  elements.text.hidden = Boolean(getUploadedJob());
  elements.chosen.hidden = !elements.text.hidden;
  elements.notes.replaceChildren();
  resetTable(job?.options, { onDraft: setDraft, onSave: setCorrection });
  showResult();
  if (job?.rows) for (const [index, text] of Object.entries(state.drafts)) openEditor(Number(index), text);
  updateRows(describeRows);
}

function describeRows() {
  const rows = state.job?.rows;
  if (!rows) return "";
  if (!rows.length) return "There is no text to translate in it.";
  const hint = rows.some((row) => row.changes.length) ? " Point at a marked word to see why it was chosen." : "";
  return `${formatCount(rows.length, "sentence")}.${hint}`;
}

function describeUpdate() {
  return `Saved. ${formatCount(state.job.rows.filter((row) => row.updated).length, "later sentence")} changed.`;
}

// Requests the job's missing rows: all of them, or those that pending corrections make stale.
function updateRows(getStatus = state.job.rows ? describeUpdate : describeRows) {
  const { job } = state;
  runRequest(job?.rows ? "Translating what follows…" : "Translating…", async (signal) => {
    while (needsRequest()) {
      const stale = findStaleRows(job.rows ?? [], state.corrections);
      const userTranslations = buildUserTranslations(job.rows ?? [], state.corrections, (index) => stale[index]);
      try {
        const { rows, fingerprint } = await fetchRows(job, elements.key.value, userTranslations, signal, showProgress);
        signal.throwIfAborted();
        Object.assign(job, { fingerprint, rows: job.rows ? mergeRows(job.rows, rows, state.corrections) : rows });
        saveJob(job).catch(showStorageError);
        showResult();
      } catch (error) {
        if (signal.aborted || !job.rows?.[error.rowIndex] || !isPending(job.rows, state.corrections, error.rowIndex)) throw error;
        rejectCorrection(error);
      }
    }
    return elements.error.textContent ? "" : getStatus();
  });
}

// Moves the rejected text back into an editor. The other pending corrections are resent without it.
function rejectCorrection({ rowIndex, message }) {
  const text = state.corrections[rowIndex];
  state.corrections[rowIndex] = state.job.rows[rowIndex].correction;
  if (state.drafts[rowIndex] === undefined) {
    const field = openEditor(rowIndex, (state.drafts[rowIndex] = text));
    if (!(document.activeElement instanceof HTMLTextAreaElement)) field.focus();
  }
  storeEdits();
  showResult();
  elements.error.textContent = message;
}

function setDraft(index, text) {
  state.drafts[index] = text;
  storeEdits();
}

// An empty `text` undoes the row's correction.
function setCorrection(index, text) {
  const { job, corrections } = state;
  const isUnchanged = text ? text === (corrections[index] ?? job.rows[index].translation) : !corrections[index];
  if (isUnchanged) return;
  corrections[index] = text || undefined;
  storeEdits();
  showResult();
  updateRows();
}

// `input` has the `name`, the `data` and `isPasted`.
function startJob(input) {
  if (hasEdits() && !confirm("Start a new translation? The browser's Back button returns to your corrections.")) return;
  const { source, target } = state.pairs[elements.pair.selectedIndex];
  const formality = elements.formality.hidden ? "" : elements.formality.value;
  const id = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
  const job = { ...input, id, options: { source, target, formality, explain: elements.explain.checked }, fingerprint: "" };
  if (state.job?.rows) {
    history.pushState(null, "", `#${id}`);
  } else {
    if (state.job) deleteJob(state.job.id).catch(showStorageError);
    history.replaceState(null, "", `#${id}`);
  }
  saveJob(job).catch(showStorageError);
  if (job.isPasted) storeSourceDraft(null);
  openJob(job);
}

function translateInput() {
  const uploadedJob = getUploadedJob();
  if (uploadedJob) startJob({ name: uploadedJob.name, data: uploadedJob.data });
  else if (!elements.text.value.trim()) elements.text.focus();
  else startJob({ name: "text.txt", data: new TextEncoder().encode(elements.text.value), isPasted: true });
}

// Copies the content: each correction resends it, and the file on disk may have changed by then.
async function uploadFile(file) {
  try {
    if (file.size > state.maxBytes) {
      elements.error.textContent = `${file.name} is larger than ${state.maxBytes / 1e6} MB. Split it into parts, or raise the server's --max-size.`;
    } else {
      startJob({ name: file.name, data: await file.arrayBuffer() });
      elements.translate.focus();
    }
  } catch {
    elements.error.textContent = `Cannot read ${file.name}. Choose one file, not a directory.`;
  }
  elements.file.value = "";
}

function discardJob() {
  if (hasEdits() && !confirm("Delete this translation and your corrections?")) return;
  deleteJob(state.job.id).catch(showStorageError);
  if (state.job.isPasted) storeSourceDraft((elements.text.value = ""));
  history.replaceState(null, "", location.pathname);
  openJob(null);
  elements.text.focus();
}

// Opens the job that the URL names: at load, and after Back or Forward.
async function restoreJob() {
  const id = location.hash.slice(1);
  const loads = [id && loadJob(id), loadEdits(id), loadEdits(SOURCE_DRAFT_KEY)];
  const [job, edits, sourceDraft] = (await Promise.all(loads).catch(showStorageError)) ?? [];
  if (id !== location.hash.slice(1)) return; // A later navigation or job has replaced it.
  if (job) {
    const { source, target, formality, explain } = job.options;
    elements.pair.selectedIndex = Math.max(0, state.pairs.findIndex((pair) => pair.source === source && pair.target === target));
    elements.pair.onchange();
    [elements.formality.value, elements.explain.checked] = [formality, explain];
  }
  elements.text.value = sourceDraft ?? (job?.isPasted ? new TextDecoder().decode(job.data) : "");
  openJob(job || null, job?.rows && edits);
}

async function downloadFile() {
  const { job, corrections } = state;
  await runRequest("Writing the file…", async (signal) => {
    const userTranslations = buildUserTranslations(job.rows, corrections, (index) => isPending(job.rows, corrections, index));
    const { name, blob, notes } = await fetchFile(job, elements.key.value, userTranslations, signal);
    signal.throwIfAborted();
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
    elements.notes.replaceChildren();
    for (const note of notes) elements.notes.appendChild(document.createElement("li")).textContent = note;
    const draftCount = countTexts(state.drafts);
    return `Downloaded ${name}${draftCount ? `, without ${formatCount(draftCount, "unsaved draft")}` : ""}.`;
  });
  if (document.activeElement === document.body) elements.download.focus();
}

const formatCount = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const countTexts = (texts) => Object.values(texts).filter((text) => text !== undefined).length;
const hasEdits = () => countTexts(state.corrections) + countTexts(state.drafts) > 0;
const needsRequest = ({ job, corrections } = state) => job && (!job.rows || findStaleRows(job.rows, corrections).includes(true));
const getUploadedJob = () => (state.job?.isPasted ? null : state.job);
const hasFiles = (event) => event.dataTransfer.types.includes("Files");

elements.form.onsubmit = (event) => {
  event.preventDefault();
  translateInput();
};
elements.text.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) translateInput();
};
elements.text.oninput = () => storeSourceDraft(elements.text.value);
elements.pair.onchange = () => {
  elements.formality.hidden = !state.pairs[elements.pair.selectedIndex].formality;
};
elements.choose.onclick = () => elements.file.click();
elements.file.onchange = () => elements.file.files.length && uploadFile(elements.file.files[0]);
elements.remove.onclick = elements.clear.onclick = discardJob;
elements.resume.onclick = () => updateRows();
elements.stop.onclick = () => state.activeRequest.abort();
elements.download.onclick = downloadFile;
addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  elements.form.classList.add("dropping");
});
addEventListener("dragleave", () => elements.form.classList.remove("dropping"));
addEventListener("drop", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  elements.form.classList.remove("dropping");
  uploadFile(event.dataTransfer.files[0]);
});

runRequest("", async () => {
  const { pairs, extensions, needsKey, maxBytes } = await fetchSettings();
  Object.assign(state, { pairs, maxBytes });
  elements.pair.append(...pairs.map(({ name }) => new Option(name)));
  elements.pair.onchange();
  elements.file.accept = extensions.join();
  elements.key.hidden = !needsKey;
  addEventListener("popstate", restoreJob);
  await restoreJob();
  deleteExpiredJobs().catch(showStorageError);
  return "";
});
