// The page's side of browser_models.py.
/* global ort */

const TICK = 4; // milliseconds
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Does `work` beside a timer, which samples the heap, and is late while the main thread is blocked.
async function watched(work) {
  const start = performance.now();
  let last = start, longest = 0, heap = 0;
  function tick() {
    const now = performance.now();
    longest = Math.max(longest, now - last);
    heap = Math.max(heap, performance.memory.usedJSHeapSize);
    last = now;
  }
  const timer = setInterval(tick, TICK), result = await work(tick);
  tick();
  clearInterval(timer);
  return { result, time: last - start, longest, heap };
}

// The milliseconds that a run holds the main thread: in its call, and in the timers that it sets.
async function blockedBy(run) {
  const { setTimeout } = globalThis;
  let blocked = 0, result;
  async function timed(task) {
    const start = performance.now();
    task();
    for (let turn = 0; turn < 20; turn++) await null; // for the promises that it has settled
    blocked += performance.now() - start;
  }
  globalThis.setTimeout = (task, delay) => setTimeout(() => timed(task), delay);
  await timed(() => (result = run()));
  await result;
  globalThis.setTimeout = setTimeout;
  await pause(0);
  return blocked;
}

// Loads a module and runs it. Then it times one more run in each way that the model has.
export async function loadAndRun(folder, inputs) {
  await pause(2000); // for the browser to finish starting
  const { result: model, ...load } = await watched(async (tick) => {
    const module = await import(`${folder}/model.js`);
    tick();
    return module.load();
  });
  const steps = { load };
  const ways = model.runAsync ? ["runAsync", "runAsync", "run"] : ["run", "run"];
  for (const [at, way] of ways.entries()) {
    await pause(100);
    steps[at ? way : `first ${way}`] = await watched(() => blockedBy(() => model[way](...inputs)));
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
