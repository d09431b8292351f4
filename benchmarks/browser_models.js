// The page's side of browser_models.py.
/* global ort */

const TICK = 4; // milliseconds
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Does `work` beside a timer, which is late for as long as the main thread is blocked.
async function watched(work) {
  const start = performance.now();
  let last = start, blocked = 0, longest = 0, heap = 0;
  function tick() {
    const now = performance.now();
    blocked += Math.max(0, now - last - TICK);
    longest = Math.max(longest, now - last);
    heap = Math.max(heap, performance.memory.usedJSHeapSize);
    last = now;
  }
  const timer = setInterval(tick, TICK), result = await work(tick);
  tick();
  clearInterval(timer);
  return { result, time: last - start, blocked, longest, heap };
}

// Loads a module and runs it. Then it times one more run in each way that the model has.
export async function loadAndRun(folder, inputs) {
  const { result: model, ...load } = await watched(async (tick) => {
    const module = await import(`${folder}/model.js`);
    tick();
    return module.load();
  });
  const steps = { load };
  const ways = model.runAsync ? ["runAsync", "runAsync", "run"] : ["run", "run"];
  for (const [at, way] of ways.entries()) {
    await pause(100);
    const step = await watched(() => model[way](...inputs));
    steps[at ? way : `first ${way}`] = { ...step, result: undefined };
  }
  model.dispose();
  return steps;
}

async function ours(folder, inputs) {
  const model = await (await import(`${folder}/model.js`)).load();
  const run = async () => Object.values(await model.runAsync(...Object.values(inputs)))[0].data;
  return [run, model.dispose];
}

async function theirs(provider, file, inputs) {
  const session = await ort.InferenceSession.create(file, { executionProviders: [provider] });
  const tensors = Object.entries(inputs).map(([name, { data, shape }]) => {
    return [name, new ort.Tensor(data instanceof Float32Array ? "float32" : "int64", data, shape)];
  });
  const run = async () => Object.values(await session.run(Object.fromEntries(tensors)))[0].data;
  return [run, () => session.release()];
}

// Each engine's result and times, or its error. A first run compiles, and is timed apart.
export async function race(library, folder, inputs, rounds) {
  globalThis.ort = await import(`${library}/ort.all.min.mjs`);
  ort.env.wasm.numThreads = navigator.hardwareConcurrency;
  const openers = [
    () => ours(folder, inputs),
    ...["webgl", "wasm"].map((name) => () => theirs(name, `${folder}/model.onnx`, inputs)),
  ];
  const engines = [];
  for (const open of openers) {
    try {
      const { result: [run, close], time: load } = await watched(open);
      const { result, time: first } = await watched(run);
      engines.push({ run, close, result, load, first, times: [] });
    } catch (error) {
      engines.push({ error: `${error.message ?? error}` });
    }
  }
  const working = engines.filter(({ run }) => run);
  for (let round = 0; round < rounds; round++) {
    for (const { run, times } of working) {
      await pause(100);
      times.push((await watched(run)).time);
    }
  }
  for (const { close } of working) await close();
  return engines;
}
