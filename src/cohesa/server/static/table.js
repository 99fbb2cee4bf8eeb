// The table of source and translated sentences. User text enters the DOM only as text nodes.

const CAUSE_LABELS = {
  context: "Changed by context",
  "term memory": "Kept as earlier in the text",
  address: "Changed by the form of address",
  glossary: "Changed by the glossary",
};
const rowList = document.getElementById("rows");
const tooltip = document.getElementById("tip");
let rows = [];
let languages, handlers;
let activeChange = null; // the change whose tooltip is visible

// Starts an empty table. `handlers` has onDraft(index, text or undefined) and onSave(index, text).
export function resetTable(tableLanguages, tableHandlers) {
  hideTooltip();
  [rows, languages, handlers] = [[], tableLanguages, tableHandlers];
  rowList.replaceChildren();
}

// Updates the list items in place, so that open editors keep their text, focus and selection.
export function showRows(newRows) {
  hideTooltip();
  const previousRows = rows;
  rows = newRows;
  if (!previousRows.length) {
    const items = document.createDocumentFragment();
    rows.forEach((_, index) => items.append(createItem(index)));
    rowList.append(items);
  }
  [...rowList.children].forEach((item, index) => {
    const row = rows[index];
    if (row === previousRows[index]) return;
    item.classList.toggle("updated", Boolean(row.updated));
    item.querySelector(".translation").replaceChildren(...renderTranslation(row));
    item.querySelector(".remark").textContent = getRemark(row);
  });
}

function createItem(index) {
  const [row, item] = [rows[index], cloneTemplate("row")];
  const [source, translation, , button] = item.querySelectorAll("p, button");
  item.classList.toggle("document-start", index > 0 && row.document !== rows[index - 1].document);
  Object.assign(source, { textContent: row.source, lang: languages.source, title: row.place });
  translation.lang = languages.target;
  button.hidden = row.fixed;
  button.setAttribute("aria-label", `Edit sentence ${index + 1}`);
  button.onclick = () => openEditor(index, rows[index].translation).focus();
  return item;
}

function getRemark(row) {
  if (row.fixed) return "Already in the file";
  if (row.pending) return row.correction ? "Corrected by you. Later sentences are not updated yet" : "Undo pending";
  if (row.correction) return "Corrected by you";
  const remarks = [row.updated && "Updated after your correction", row.faults.length && `Check it: ${row.faults.join(", and ")}`];
  return remarks.filter(Boolean).join(". ");
}

// Returns the editor's textarea. Other rows' editors stay open.
export function openEditor(index, text) {
  const item = rowList.children[index];
  const editor = cloneTemplate("editor");
  const field = Object.assign(editor.querySelector("textarea"), { value: text, lang: languages.target });
  field.oninput = () => handlers.onDraft(index, field.value);
  editor.onsubmit = (event) => {
    event.preventDefault();
    handlers.onSave(index, field.value.trim());
    editor.reset();
  };
  editor.onreset = () => {
    handlers.onDraft(index, undefined);
    editor.remove();
    item.querySelector(".correct").focus();
  };
  editor.onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") editor.reset();
    if (event.key === "Enter" && event.target === field) {
      event.preventDefault();
      editor.requestSubmit();
    }
  };
  item.querySelector(".editor")?.remove();
  item.querySelector(".target").append(editor);
  return field;
}

// Returns the translation as alternating <span> and <mark> elements, one <mark> for each change.
function renderTranslation({ translation, alone: baseline, changes }) {
  const createPart = (name, start, end) => Object.assign(createElement(name, translation.slice(start, end)), { start, end });
  const parts = [];
  let position = 0;
  for (const change of changes) {
    const mark = createPart("mark", change.start, change.end);
    mark.tabIndex = 0;
    mark.setAttribute("aria-describedby", "tip");
    mark.onpointerenter = mark.onfocus = () => showTooltip(mark, change, baseline);
    mark.onpointerleave = (event) => event.pointerType === "touch" || hideTooltip();
    mark.onblur = hideTooltip;
    parts.push(createPart("span", position, change.start), mark);
    position = change.end;
  }
  return [...parts, createPart("span", position, translation.length)];
}

// Returns text[from:to] as nodes, with the ranges in `links` underlined.
function renderLinks(text, from, to, links) {
  const linkOffsets = links.flatMap(({ start, end }) => [start, end]).filter((offset) => from < offset && offset < to);
  const boundaries = [...new Set([from, ...linkOffsets, to])].sort((a, b) => a - b);
  return boundaries.slice(1).map((end, index) => {
    const words = text.slice(boundaries[index], end);
    return links.some((link) => link.start < end && end <= link.end) ? createElement("u", words) : words;
  });
}

function showTooltip(mark, change, baseline) {
  if (activeChange === change) return;
  hideTooltip();
  activeChange = change;
  underlineLinks(change.links, change.links);
  const antecedents = change.links.map(({ row, start, end }) => createElement("u", rows[row].translation.slice(start, end)));
  const reasons = antecedents.flatMap((word) => [" and ", word]).slice(1);
  if (!reasons.length && change.cause === "context") reasons.push("the sentences before, not on one word");
  tooltip.replaceChildren(
    createElement("strong", CAUSE_LABELS[change.cause] ?? change.cause),
    reasons.length ? createElement("p", "Depends on ", ...reasons) : "",
    change.otherwise ? createElement("p", "Otherwise: ", createElement("b", change.otherwise)) : createElement("p", "Otherwise left out"),
    createElement("small", `On its own: ${baseline}`),
  );
  tooltip.hidden = false;
  const box = mark.getBoundingClientRect();
  const left = Math.min(box.left, document.documentElement.clientWidth - tooltip.offsetWidth - 8);
  tooltip.style.left = `${scrollX + Math.max(8, left)}px`;
  const fitsBelow = box.bottom + tooltip.offsetHeight + 6 < innerHeight; // preferred: it covers no antecedent
  tooltip.style.top = `${scrollY + (fitsBelow ? box.bottom + 6 : box.top - tooltip.offsetHeight - 6)}px`;
}

function hideTooltip() {
  const links = activeChange?.links ?? [];
  activeChange = null;
  tooltip.hidden = true;
  underlineLinks(links, []);
}

// Re-renders the rows of `links` with `visibleLinks` underlined. The <mark> elements are reused: one may have focus.
function underlineLinks(links, visibleLinks) {
  for (const { row } of links) {
    const rowLinks = visibleLinks.filter((link) => link.row === row);
    for (const part of rowList.children[row].querySelector(".translation").children) {
      part.replaceChildren(...renderLinks(rows[row].translation, part.start, part.end, rowLinks));
    }
  }
}

function createElement(name, ...content) {
  const node = document.createElement(name);
  node.append(...content);
  return node;
}

function cloneTemplate(template) {
  return document.getElementById(template).content.firstElementChild.cloneNode(true);
}

addEventListener("keydown", (event) => event.key === "Escape" && hideTooltip());
