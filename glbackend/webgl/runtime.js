import { Device } from "./device.js";
import { match } from "./inputs.js";
import { Passes } from "./passes.js";
import { fetchWeights } from "./weights.js";

function checkSupport(gl) {
  const limit = gl.getParameter(gl.MAX_TEXTURE_SIZE);
  if (!gl.getExtension("EXT_color_buffer_float")) {
    throw new Error("this browser lacks EXT_color_buffer_float");
  }
  if (limit < PLAN.side) {
    throw new RangeError(`textures ${PLAN.side} texels a side are needed; the limit is ${limit}`);
  }
  for (const { array } of [...PLAN.inputs, ...PLAN.outputs]) {
    if (!globalThis[array]) throw new Error(`this browser lacks ${array}`);
  }
}

// Compiles, and runs the self-check, which draws a texel for each assumption of the math.
function* start(passes) {
  yield* passes.prepare();
  const given = PLAN.selfCheck.operands.map((bits) => ({ data: Int32Array.from(bits) }));
  const [found] = yield* passes.run(PLAN.selfCheck, given), bits = new Int32Array(found.buffer);
  const faults = PLAN.selfCheck.expected.filter(([wanted, steps], at) =>
    wanted === null ? !Number.isNaN(found[at]) : Math.abs(bits[at] - wanted) > steps);
  const names = [...new Set(faults.map(([, , name]) => name))].join("; ");
  if (names) throw new Error(`this GPU failed the self-check: ${names}`);
}

function* store(passes, pieces, bytes) {
  for (const [to, row, size, offset] of pieces) passes.write(to, row, size, bytes.subarray(offset));
  yield;
}

// Draws the passes that read only weights, and frees the textures that no run reads.
function* finish(passes) {
  const { device, textures, framebuffers, watchdog } = passes;
  watchdog.resume();
  for (const pass of PLAN.atLoad) yield* passes.draw(pass);
  yield;
  watchdog.finished();
  device.checkErrors();
  for (const { framebuffer, target } of framebuffers.flat()) {
    if (PLAN.onlyForLoad.includes(target)) device.remove(framebuffer);
  }
  for (const spent of PLAN.onlyForLoad) device.remove(textures[spent]);
}

// Draws on the context's canvas, and from there on `canvas`.
function show(passes, { toCanvas, shape: [height, width] }, canvas) {
  const { gl } = passes;
  for (const each of [gl.canvas, canvas]) {
    if (each.width !== width || each.height !== height) Object.assign(each, { width, height });
  }
  passes.drawRows(toCanvas[+gl.getContextAttributes().premultipliedAlpha], null, 0, height);
  const surface = canvas.getContext("2d"); // null for the context's own
  surface?.clearRect(0, 0, width, height);
  surface?.drawImage(gl.canvas, 0, 0);
}

function makeModel(passes) {
  const { device, gl } = passes;
  let isFresh = true;

  function* steps(number, given, resets, canvas, shown) {
    const shape = PLAN.shapes[number];
    if (resets) passes.runs.fill(0);
    if (resets) passes.copy(PLAN.resets);
    const found = yield* passes.run(shape, given, shown);
    if (shown) show(passes, shown, canvas);
    passes.copy(shape.updates); // last, so that a failed run changes no state
    passes.runs[number]++;
    const results = found.map((data, at) => ({ data, shape: [...shape.outputs[at].shape] }));
    if (!PLAN.named) return results;
    return Object.fromEntries(results.map((result, at) => [PLAN.outputs[at].name, result]));
  }

  // Takes the inputs now: the caller may change them.
  function job(values, canvas) {
    const [number, given] = match(values), resets = isFresh;
    const shown = canvas && PLAN.shapes[number].outputs.find(({ toCanvas }) => toCanvas);
    if (canvas && !shown) throw new TypeError("no output is a (height, width, 3 or 4) of uint8");
    device.clearErrors();
    for (const input of given) {
      const { data, picture, shape } = input;
      if (data && device.jobs.length) input.data = data.slice();
      if (!picture) continue;
      const send = (...size) =>
        gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, ...size, gl.RGBA, gl.UNSIGNED_BYTE, picture);
      device.use(() => {
        input.texture = passes.makeTexture("RGBA8", ...shape.reverse());
        send(); // fails if it has more pixels than it claims, and the next if fewer
        if (!picture.width || "src" in picture) send(...shape);
      });
    }
    isFresh = false;
    return steps(number, given, resets, canvas, shown);
  }

  return {
    inputs: PLAN.inputs,
    outputs: PLAN.outputs,
    run: (...values) => device.runNow(job(values)),
    runAsync: async (...values) => device.runLater(job(values)),
    async draw(canvas, ...values) {
      if (canvas !== gl.canvas && (device.shared || !canvas?.getContext?.("2d"))) {
        throw new TypeError(`draw needs ${device.shared ? "the context's own" : "a 2D"} canvas`);
      }
      return device.runLater(job(values, canvas));
    },
    reset: () => void (isFresh = true),
    dispose: () => device.dispose(),
  };
}

export async function load(options = {}) {
  const named = options?.constructor === Object && !options.canvas ? options : { context: options };
  const { context, onProgress, weightsUrl = ".", ...rest } = named;
  const gl = context === undefined ? new OffscreenCanvas(1, 1).getContext("webgl2") : context;
  if (!gl?.texStorage2D) throw new TypeError("load needs a WebGL 2 context");
  for (const name in rest) throw new TypeError(`load has no option ${name}`);
  const device = new Device(gl, !!context), passes = new Passes(device);
  const fetches = new AbortController();
  try {
    device.checkContext();
    checkSupport(gl);
    device.clearErrors();
    const started = device.runLater(start(passes));
    const upload = (...file) => started.then(() => device.runLater(store(passes, ...file)));
    await Promise.all([started, ...fetchWeights(weightsUrl, fetches.signal, onProgress, upload)]);
    await device.runLater(finish(passes));
  } catch (error) {
    fetches.abort();
    device.dispose();
    throw error;
  }
  return makeModel(passes);
}
