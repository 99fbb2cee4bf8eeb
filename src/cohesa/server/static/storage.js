// State that persists across reloads. A job (file, options and rows) is large, so it is in IndexedDB. A tab's
// edits are in sessionStorage, whose writes are synchronous and so complete before a reload.

const EXPIRY_MILLISECONDS = 30 * 24 * 60 * 60 * 1000;
let database;

export function saveJob(job) {
  return runTransaction((jobs) => jobs.put({ ...job, savedAt: Date.now() }));
}

export function loadJob(jobId) {
  return runTransaction((jobs) => jobs.get(jobId));
}

export async function deleteJob(jobId) {
  sessionStorage.removeItem(jobId);
  await runTransaction((jobs) => jobs.delete(jobId));
}

export function deleteExpiredJobs() {
  return runTransaction((jobs) => {
    const request = jobs.index("savedAt").getAllKeys(IDBKeyRange.upperBound(Date.now() - EXPIRY_MILLISECONDS));
    request.addEventListener("success", () => request.result.forEach((jobId) => jobs.delete(jobId)));
    return request;
  });
}

export async function saveEdits(jobId, edits) {
  sessionStorage.setItem(jobId, JSON.stringify(edits));
}

export async function loadEdits(jobId) {
  return JSON.parse(sessionStorage.getItem(jobId));
}

async function runTransaction(makeRequest) {
  database ??= new Promise((resolve, reject) => {
    const request = indexedDB.open("cohesa", 1);
    request.onupgradeneeded = () =>
      request.result.createObjectStore("jobs", { keyPath: "id" }).createIndex("savedAt", "savedAt");
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
  const transaction = (await database).transaction("jobs", "readwrite");
  const request = makeRequest(transaction.objectStore("jobs"));
  return new Promise((resolve, reject) => {
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  });
}
