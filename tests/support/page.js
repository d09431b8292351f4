// The page that tests/support/chromium.py drives. It calls each function that the server sends.
// A message is a line of JSON, then the bytes of the typed arrays that it mentions.

async function decode(response) {
  const bytes = new Uint8Array(await response.arrayBuffer());
  let offset = bytes.indexOf(10) + 1;
  return JSON.parse(new TextDecoder().decode(bytes.subarray(0, offset)), (_, value) => {
    if (!value?.typedArray) return value;
    return new globalThis[value.typedArray](bytes.slice(offset, (offset += value.bytes)).buffer);
  });
}

function encode(message) {
  const arrays = [];
  const line = JSON.stringify(message, (_, value) => {
    if (!ArrayBuffer.isView(value)) return value;
    arrays.push(value);
    return { typedArray: value.constructor.name, bytes: value.byteLength };
  });
  return new Blob([line, "\n", ...arrays]);
}

globalThis.importText = async (text) => {
  const address = URL.createObjectURL(new Blob([text], { type: "text/javascript" }));
  return import(address).finally(() => URL.revokeObjectURL(address));
};
globalThis.newContext = () => new OffscreenCanvas(8, 8).getContext("webgl2");
globalThis.sharedContext = globalThis.newContext();

let reply = {};
for (;;) {
  const response = await fetch("/", { method: "POST", body: encode(reply) });
  const [source, ...values] = await decode(response);
  try {
    reply = { result: await (0, eval)(source)(...values) };
  } catch (error) {
    reply = { error: `${error.name}: ${error.message}` };
  }
}
