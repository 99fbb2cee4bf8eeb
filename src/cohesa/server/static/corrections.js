// `corrections` maps a row's index to the user's text, and `row.correction` is the text that the server last
// applied. Where the two differ the row is pending. Each request carries all corrections, so it can replace
// the request in flight.

export function getAppliedCorrections(rows) {
  return Object.fromEntries(rows.flatMap((row, index) => (row.correction ? [[index, row.correction]] : [])));
}

export function isPending(rows, corrections, index) {
  return corrections[index] !== rows[index].correction;
}

// For each row, whether it must be translated again: it is pending, or follows a pending row in its document.
export function findStaleRows(rows, corrections) {
  const staleDocuments = new Set();
  return rows.map((row, index) => {
    if (isPending(rows, corrections, index)) staleDocuments.add(row.document);
    return staleDocuments.has(row.document) && !row.fixed;
  });
}

// The `settled` field of a request: null for a row that `shouldTranslate`, unless it is corrected.
export function buildUserTranslations(rows, corrections, shouldTranslate) {
  return rows.flatMap((row, index) =>
    row.fixed ? [] : [corrections[index] ?? (shouldTranslate(index) ? null : row.translation)],
  );
}

export function mergeRows(rows, newRows, corrections) {
  const stale = findStaleRows(rows, corrections);
  return rows.map((row, index) => {
    if (!stale[index]) return { ...row, updated: false };
    const [newRow, correction] = [newRows[index], corrections[index]];
    return { ...newRow, correction, updated: !correction && !row.correction && newRow.translation !== row.translation };
  });
}

// The rows as displayed: a pending correction replaces the translation.
export function overlayCorrections(rows, corrections) {
  return rows.map((row, index) => {
    if (!isPending(rows, corrections, index)) return row;
    const correction = corrections[index];
    return { ...row, correction, translation: correction ?? row.translation, changes: [], pending: true };
  });
}
