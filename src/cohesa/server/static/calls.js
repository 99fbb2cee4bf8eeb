// The server is stateless for the page: each request carries the file and the current translations.

export async function fetchSettings() {
  return (await sendRequest("page/settings")).json();
}

export async function fetchRows(job, apiKey, userTranslations, signal, onProgress) {
  const response = await postJob("page/rows", job, apiKey, userTranslations, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop();
    for (const line of lines) {
      const message = JSON.parse(line);
      if (message.error) throw Object.assign(new Error(message.error), { rowIndex: message.rowIndex });
      if (message.rows) return message;
      onProgress(message);
    }
  }
  throw new Error("The server stopped before it was done. Try again.");
}

export async function fetchFile(job, apiKey, userTranslations, signal) {
  const { name, data, notes } = await (await postJob("page/file", job, apiKey, userTranslations, signal)).json();
  const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  return { name, notes, blob: new Blob([bytes], { type: "application/octet-stream" }) };
}

function postJob(path, job, apiKey, userTranslations, signal) {
  const body = new FormData();
  body.set("file", new File([job.data], job.name));
  const fields = { ...job.options, fingerprint: job.fingerprint, api_key: apiKey, settled: JSON.stringify(userTranslations) };
  for (const [name, value] of Object.entries(fields)) body.set(name, value);
  return sendRequest(path, { method: "POST", body, signal });
}

async function sendRequest(path, options) {
  const response = await fetch(path, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not respond. Is it still running?");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Error(body.error ?? `The server returned status ${response.status}. Try again.`);
}
