async function fetchFile({ name, size, base64 }, bytes, base, signal, report) {
  if (base64) {
    const text = atob(base64);
    for (let at = 0; at < size; at++) bytes[at] = text.charCodeAt(at);
    return report(size);
  }
  const url = new URL(`${base}`.replace(/\/?$/, `/${name}`), import.meta.url);
  try {
    const response = await fetch(url, { signal });
    if (!response.ok) throw new Error(`status ${response.status}`);
    const reader = response.body.getReader();
    let count = 0;
    for (let chunk; (chunk = (await reader.read()).value); count += chunk.length) {
      if (count + chunk.length > size) continue;
      bytes.set(chunk, count);
      report(chunk.length);
    }
    if (count !== size) throw new Error(`it has ${count} bytes, not ${size}`);
  } catch ({ message }) {
    throw new Error(`cannot load ${url}: ${message}`);
  }
}

// Fetches and uploads four files at a time, so that little is ever in memory.
export function fetchWeights(base, signal, onProgress, upload) {
  const files = PLAN.files.values(), total = PLAN.files.reduce((sum, { size }) => sum + size, 0);
  let loaded = 0;
  const report = (count) => onProgress?.({ loaded: (loaded += count), total });
  return [1, 2, 3, 4].map(async () => {
    let bytes = [];
    for (const file of files) {
      if (bytes.length < file.size) bytes = new Uint8Array(file.size);
      await fetchFile(file, bytes, base, signal, report);
      await upload(file.pieces, bytes);
    }
  });
}
