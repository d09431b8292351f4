// Runs glbackend's passes in WebGL 2. The export appends them, as PLAN.
/* global PLAN */

const SWITCHES = ["BLEND", "CULL_FACE", "DITHER", "RASTERIZER_DISCARD", "SCISSOR_TEST"];
const PACKING = { ALIGNMENT: 1, ROW_LENGTH: 0, SKIP_PIXELS: 0, SKIP_ROWS: 0 };

// The watchdog's limits. Batches are in shader instructions; an old phone does 2 ** 33 a second.
const FIRST_BATCH = 2 ** 30;
const MIN_BATCH = 2 ** 28;
const MAX_BATCH = 2 ** 36;
const MAX_GROWTH = 8;
const BATCH_MILLISECONDS = 50;
const BATCHES_A_WAIT = 8;

function checkContext(gl, intact = true) {
  if (gl.isContextLost() || !intact) throw new Error("the WebGL context was lost; load again");
}

function checkErrors(gl) {
  const error = gl.getError();
  if (error === gl.OUT_OF_MEMORY) throw new Error("WebGL is out of memory");
  if (error) throw new Error(`WebGL failed with error 0x${error.toString(16)}`);
}

// Does `work` in a known state, then puts back the caller's.
function isolated(gl, work) {
  const undo = [];
  const get = (name) => gl.getParameter(gl[name]);
  const set = (name, setter, value = null) => {
    const old = get(name);
    undo.unshift(() => setter(old));
    setter(value);
  };
  const store = (name, value) => set(name, (to) => gl.pixelStorei(gl[name], to), value);
  const bind = (name, method) => set(`${name}_BINDING`, (to) => gl[method](gl[name], to));
  while (gl.getError()); // clear the caller's errors
  try {
    if (get("TRANSFORM_FEEDBACK_ACTIVE") && !get("TRANSFORM_FEEDBACK_PAUSED")) {
      gl.pauseTransformFeedback();
      undo.unshift(() => gl.resumeTransformFeedback());
    }
    for (const name of SWITCHES) set(name, (on) => gl[on ? "enable" : "disable"](gl[name]));
    for (const way of ["PACK", "UNPACK"]) {
      for (const name in PACKING) store(`${way}_${name}`, PACKING[name]);
      bind(`PIXEL_${way}_BUFFER`, "bindBuffer");
    }
    store("UNPACK_FLIP_Y_WEBGL", 0);
    store("UNPACK_PREMULTIPLY_ALPHA_WEBGL", 0);
    bind("DRAW_FRAMEBUFFER", "bindFramebuffer");
    bind("READ_FRAMEBUFFER", "bindFramebuffer");
    set("COLOR_WRITEMASK", (to) => gl.colorMask(...to), [1, 1, 1, 1]);
    set("VIEWPORT", (to) => gl.viewport(...to), [0, 0, 1, 1]);
    set("CURRENT_PROGRAM", (to) => gl.useProgram(to));
    set("VERTEX_ARRAY_BINDING", (to) => gl.bindVertexArray(to));
    const units = Math.max(PLAN.units, PLAN.selfCheck.inputs.length);
    for (let unit = 0; unit < units; unit++) {
      set("ACTIVE_TEXTURE", (to) => gl.activeTexture(to), gl.TEXTURE0 + unit);
      set("TEXTURE_BINDING_2D", (to) => gl.bindTexture(gl.TEXTURE_2D, to));
      set("SAMPLER_BINDING", (to) => gl.bindSampler(unit, to));
      undo.unshift(() => gl.activeTexture(gl.TEXTURE0 + unit));
    }
    const result = work();
    checkErrors(gl);
    return result;
  } finally {
    checkContext(gl); // a lost context explains any other error, so it comes first
    for (const step of undo) step();
  }
}

function link(gl, create, source) {
  const program = create("Program");
  const [, fragment] = [PLAN.vertexShader, source].map((text, at) => {
    const shader = create("Shader", at ? gl.FRAGMENT_SHADER : gl.VERTEX_SHADER);
    gl.shaderSource(shader, text);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
    return shader;
  });
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) {
    const log = gl.getShaderInfoLog(fragment) || gl.getProgramInfoLog(program);
    const line = source.split("\n")[/0:(\d+)/.exec(log)?.[1] - 1] ?? "";
    throw new Error(`WebGL rejected a shader: ${log}\n${line}`);
  }
  const setters = new Map();
  for (let at = gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS); at--; ) {
    const { name, type } = gl.getActiveUniform(program, at);
    const location = gl.getUniformLocation(program, name);
    const width = [gl.INT_VEC2, gl.INT_VEC3, gl.INT_VEC4].indexOf(type) + 2;
    setters.set(name.replace("[0]", ""), (to) => gl[`uniform${width}iv`](location, to));
  }
  return { program, setters };
}

function makeTexture(gl, create, [format, width, rows]) {
  const texture = create("Texture");
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texStorage2D(gl.TEXTURE_2D, 1, gl[format], width, rows);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
  return { texture, format };
}

// The framebuffers that together draw to `targets`, which are a shader's outputs from `first` on.
// That is one, unless the GPU cannot hold so many targets: older iPhones take two RGBA32F. Then
// the shader is drawn once for each framebuffer, and its other outputs are dropped.
function makeFramebuffers(gl, create, targets, first = 0) {
  const framebuffer = create("Framebuffer");
  gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
  const points = targets.map(({ texture }, at) => {
    const point = gl.COLOR_ATTACHMENT0 + first + at;
    gl.framebufferTexture2D(gl.FRAMEBUFFER, point, gl.TEXTURE_2D, texture, 0);
    return point;
  });
  gl.drawBuffers([...Array(first).fill(gl.NONE), ...points]);
  gl.readBuffer(points[0]);
  const status = gl.checkFramebufferStatus(gl.FRAMEBUFFER);
  if (status === gl.FRAMEBUFFER_COMPLETE) return [{ framebuffer, format: targets[0].format }];
  checkErrors(gl); // a texture may have failed for lack of memory
  if (targets.length === 1) {
    throw new Error(`WebGL cannot draw to a texture: status 0x${status.toString(16)}`);
  }
  const half = Math.ceil(targets.length / 2);
  return [
    ...makeFramebuffers(gl, create, targets.slice(0, half), first),
    ...makeFramebuffers(gl, create, targets.slice(half), first + half),
  ];
}

// Draws one texel for each assumption of the math library, and throws if any is wrong.
function selfCheck(gl, create) {
  const { shader, size, uniforms, inputs, expected, rows } = PLAN.selfCheck;
  const asFloats = (bits) => {
    const padded = new Int32Array(4 * size[0] * size[1]);
    padded.set(bits);
    return new Float32Array(padded.buffer);
  };
  gl.activeTexture(gl.TEXTURE0);
  makeFramebuffers(gl, create, [makeTexture(gl, create, ["RGBA32F", ...size])]);
  inputs.forEach((bits, unit) => {
    gl.activeTexture(gl.TEXTURE0 + unit);
    makeTexture(gl, create, ["RGBA32F", ...size]);
    gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, ...size, gl.RGBA, gl.FLOAT, asFloats(bits));
  });
  const { program, setters } = link(gl, create, shader);
  gl.useProgram(program);
  for (const [name, values] of uniforms) setters.get(name)?.(values);
  gl.viewport(0, 0, ...size);
  gl.drawArrays(gl.TRIANGLES, 0, 3);
  const found = asFloats([]);
  gl.readPixels(0, 0, ...size, gl.RGBA, gl.FLOAT, found);
  checkErrors(gl);

  const wanted = asFloats(expected);
  const foundBits = new Int32Array(found.buffer);
  const isRight = (at, steps) =>
    Number.isNaN(wanted[at])
      ? Number.isNaN(found[at])
      : Math.abs(foundBits[at] - expected[at]) <= steps;
  const faults = rows
    .filter(([, steps], row) => ![0, 1, 2, 3].every((lane) => isRight(4 * row + lane, steps)))
    .map(([fault]) => fault);
  if (faults.length) throw new Error(`this GPU failed the self-check: ${faults.join("; ")}`);
}

// Waits for the draws to the bound framebuffer, by reading a texel: finish() may return at once.
function waitForDraws(gl, format) {
  const read = (layout, type, texel) => gl.readPixels(0, 0, 1, 1, layout, type, texel);
  if (format.endsWith("F")) read(gl.RGBA, gl.FLOAT, new Float32Array(4));
  else if (format.endsWith("UI")) read(gl.RGBA_INTEGER, gl.UNSIGNED_INT, new Uint32Array(4));
  else read(gl.RGBA_INTEGER, gl.INT, new Int32Array(4));
}

// The system resets a GPU that spends too long on one batch of commands, and the browser one that
// keeps it waiting too long. So work is counted across passes, in shader instructions, and sent in
// batches, with a wait after every few. A batch starts small enough for an old phone, and then
// follows the speed that each wait shows.
class Watchdog {
  constructor(gl) {
    this.gl = gl;
    this.batch = FIRST_BATCH;
    this.unsent = this.unfinished = 0;
    this.resume();
  }

  // Call when a run begins, so that the pause before it is not taken for the GPU's time.
  resume() {
    this.started = performance.now();
  }

  // Call when the GPU has finished everything.
  finished() {
    const speed = this.unfinished / (performance.now() - this.started + 1);
    const fitting = Math.min(speed * BATCH_MILLISECONDS, MAX_GROWTH * this.batch, MAX_BATCH);
    if (this.unfinished >= this.batch) this.batch = Math.max(fitting, MIN_BATCH);
    this.unsent = this.unfinished = 0;
    this.resume();
  }

  beforeDraw(work) {
    if (this.unsent && this.unsent + work > this.batch) {
      this.gl.flush();
      this.unsent = 0;
    }
    this.unsent += work;
    this.unfinished += work;
  }

  afterDraw(format) {
    if (this.unfinished < BATCHES_A_WAIT * this.batch) return;
    waitForDraws(this.gl, format);
    this.finished();
  }
}

function everyOther(words, first) {
  const plane = new words.constructor(words.length / 2);
  for (let at = 0; at < plane.length; at++) plane[at] = words[2 * at + first];
  return plane;
}

function interleaved(first, second) {
  const words = new first.constructor(2 * first.length);
  for (let at = 0; at < first.length; at++) {
    words[2 * at] = first[at];
    words[2 * at + 1] = second[at];
  }
  return words;
}

// Makes every GL object that a run needs, and returns the function that runs.
function prepare(gl, create) {
  const programs = PLAN.fragmentShaders.map((source) => link(gl, create, source));
  const textures = PLAN.textures.map((kind) => makeTexture(gl, create, kind));
  const framebuffers = PLAN.framebuffers.map((numbers) => {
    const targets = numbers.map((number) => textures[number]);
    return makeFramebuffers(gl, create, targets);
  });
  const watchdog = new Watchdog(gl);
  let runs = 0n;

  function draw(pass) {
    const { program, setters } = programs[pass.program];
    gl.useProgram(program);
    pass.textures.forEach((number, unit) => {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, textures[number].texture);
    });
    // A random generator goes on from run to run.
    for (const [uniform, word, first, step, shift] of pass.counters ?? []) {
      const number = (BigInt(first) + runs * BigInt(step)) >> BigInt(shift);
      pass.uniforms[uniform][1][word] = Number(BigInt.asIntN(32, number));
    }
    for (const [name, values] of pass.uniforms) setters.get(name)?.(values);
    const [shift, width, rows] = pass.grid;
    const rowWork = pass.work * width;
    for (const { framebuffer, format } of framebuffers[pass.framebuffer]) {
      gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
      for (let first = 0, end; first < rows; first = end) {
        end = Math.min(first + Math.max(1, Math.floor(watchdog.batch / rowWork)), rows);
        setters.get("u_window")?.([shift, width, first, end]);
        gl.viewport(0, first, width, end - first);
        watchdog.beforeDraw((end - first) * rowWork);
        gl.drawArrays(gl.TRIANGLES, 0, 3);
        watchdog.afterDraw(format);
      }
    }
  }

  // Calls `move` on the whole rows of `data`, then on a padded copy of the rest.
  function transfer({ width, format, type }, data, move) {
    const rows = Math.floor(data.length / (4 * width));
    const rest = data.subarray(4 * width * rows);
    const padded = new data.constructor(4 * width);
    padded.set(rest);
    if (rows) move(0, 0, width, rows, gl[format], gl[type], data);
    if (rest.length) move(0, rows, width, 1, gl[format], gl[type], padded);
    return [padded.subarray(0, rest.length), 4 * width * rows];
  }

  // A 64-bit or complex element is two words, which lie in two textures.
  function upload({ size, texels }, { buffer, byteOffset }) {
    if (!size) return;
    const planes = texels.textures.length;
    const words = new globalThis[texels.array](buffer, byteOffset, texels.size * planes);
    texels.textures.forEach((number, plane) => {
      const data = planes > 1 ? everyOther(words, plane) : words;
      gl.bindTexture(gl.TEXTURE_2D, textures[number].texture);
      transfer(texels, data, (...box) => gl.texSubImage2D(gl.TEXTURE_2D, 0, ...box));
    });
  }

  function download({ size, texels, array }) {
    if (!size) return new globalThis[array](0);
    const [data, second] = texels.framebuffers.map((number) => {
      const plane = new globalThis[texels.array](texels.size);
      gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffers[number][0].framebuffer);
      plane.set(...transfer(texels, plane, (...box) => gl.readPixels(...box)));
      return plane;
    });
    watchdog.finished();
    if (second) return new globalThis[array](interleaved(data, second).buffer);
    if (array === "Float16Array") return new Float16Array(new Uint16Array(data).buffer);
    return array === texels.array ? data : new globalThis[array](data);
  }

  for (const constant of PLAN.constants) {
    const text = atob(constant.base64);
    const bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
    upload(constant, bytes);
  }
  PLAN.atLoad.forEach(draw);
  for (const spent of PLAN.onlyForLoad) gl.deleteTexture(textures[spent].texture);

  return (inputs) => {
    watchdog.resume();
    PLAN.inputs.forEach((input, at) => upload(input, inputs[at]));
    PLAN.eachRun.forEach(draw);
    runs++;
    for (const { value, index, message } of PLAN.checks) {
      const [found] = download(value);
      if (!found) continue;
      if (!index) throw new Error(message);
      const [array, size, axis] = index;
      const [bad] = globalThis[array].of(found); // in the index's own type, which may be signed
      throw new RangeError(`index ${bad} is out of range for axis ${axis}, of size ${size}`);
    }
    return PLAN.outputs.map((output) => ({ data: download(output), shape: [...output.shape] }));
  };
}

function checkInputs(inputs) {
  if (inputs.length !== PLAN.inputs.length) {
    throw new TypeError(`run takes ${PLAN.inputs.length} input(s), not ${inputs.length}`);
  }
  PLAN.inputs.forEach(({ array, size, shape }, at) => {
    const data = inputs[at];
    const found = Object.prototype.toString.call(data).slice(8, -1);
    if (found.replace("Clamped", "") !== array) {
      throw new TypeError(`input ${at} must be of type ${array}, not ${found}`);
    }
    if (data.length !== size) {
      throw new RangeError(`input ${at} needs ${size} elements ([${shape}]), not ${data.length}`);
    }
  });
}

export async function load(context) {
  const gl = context === undefined ? new OffscreenCanvas(1, 1).getContext("webgl2") : context;
  if (!gl?.texStorage2D) throw new TypeError("load needs a WebGL 2 context");
  let deletions = [];
  let witness, execute;
  function create(kind, ...options) {
    const object = gl[`create${kind}`](...options);
    deletions.push(() => gl[`delete${kind}`](object));
    return object;
  }
  function dispose() {
    if (deletions && gl.isVertexArray(witness ?? null)) deletions.forEach((remove) => remove());
    if (deletions && !context) gl.getExtension("WEBGL_lose_context")?.loseContext();
    deletions = null;
  }
  function run(...inputs) {
    if (!deletions) throw new Error("run was called after dispose");
    checkInputs(inputs);
    checkContext(gl, gl.isVertexArray(witness)); // a restored context has none of the old objects
    return isolated(gl, () => {
      gl.bindVertexArray(witness);
      return execute(inputs);
    });
  }
  try {
    checkContext(gl);
    if (!gl.getExtension("EXT_color_buffer_float")) {
      throw new Error("this browser lacks EXT_color_buffer_float");
    }
    const limit = gl.getParameter(gl.MAX_TEXTURE_SIZE);
    if (limit < PLAN.side) {
      throw new RangeError(`textures ${PLAN.side} texels a side are needed; the limit is ${limit}`);
    }
    for (const { array } of [...PLAN.inputs, ...PLAN.outputs]) {
      if (!globalThis[array]) throw new Error(`this browser lacks ${array}`);
    }
    execute = isolated(gl, () => {
      gl.bindVertexArray((witness = create("VertexArray")));
      selfCheck(gl, create);
      return prepare(gl, create);
    });
  } catch (error) {
    dispose();
    throw error;
  }
  return { run, dispose };
}
