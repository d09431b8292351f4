// Runs glbackend's passes in WebGL 2. The export appends them, as PLAN.
/* global PLAN */

const SWITCHES = ["BLEND", "CULL_FACE", "DITHER", "RASTERIZER_DISCARD", "SCISSOR_TEST"];
const PACKING = { ALIGNMENT: 1, ROW_LENGTH: 0, SKIP_PIXELS: 0, SKIP_ROWS: 0 };

function checkContext(gl, intact = true) {
  if (gl.isContextLost() || !intact) throw new Error("the WebGL context was lost; load again");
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
  while (gl.getError()); // the caller's own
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
    for (let unit = 0; unit < PLAN.units; unit++) {
      set("ACTIVE_TEXTURE", (to) => gl.activeTexture(to), gl.TEXTURE0 + unit);
      set("TEXTURE_BINDING_2D", (to) => gl.bindTexture(gl.TEXTURE_2D, to));
      set("SAMPLER_BINDING", (to) => gl.bindSampler(unit, to));
      undo.unshift(() => gl.activeTexture(gl.TEXTURE0 + unit));
    }
    const result = work();
    const error = gl.getError();
    if (error === gl.OUT_OF_MEMORY) throw new Error("WebGL is out of memory");
    if (error) throw new Error(`WebGL failed with error 0x${error.toString(16)}`);
    return result;
  } finally {
    checkContext(gl); // which would be the cause of any other error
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

// Makes every GL object that a run needs, and returns the function that runs.
function prepare(gl, create) {
  const programs = PLAN.fragmentShaders.map((source) => link(gl, create, source));
  const textures = PLAN.textures.map(([format, width, rows]) => {
    const texture = create("Texture");
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texStorage2D(gl.TEXTURE_2D, 1, gl[format], width, rows);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
    return texture;
  });
  const framebuffers = PLAN.framebuffers.map((targets) => {
    const framebuffer = create("Framebuffer");
    gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
    const points = targets.map((target, at) => {
      const point = gl.COLOR_ATTACHMENT0 + at;
      gl.framebufferTexture2D(gl.FRAMEBUFFER, point, gl.TEXTURE_2D, textures[target], 0);
      return point;
    });
    gl.drawBuffers(points);
    return framebuffer;
  });

  function draw(pass) {
    const { program, setters } = programs[pass.program];
    gl.useProgram(program);
    gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffers[pass.framebuffer]);
    pass.textures.forEach((texture, unit) => {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, textures[texture]);
    });
    for (const [name, values] of pass.uniforms) setters.get(name)?.(values);
    for (const band of pass.windows) {
      const [, width, first, end] = band;
      if (first) gl.flush(); // a watchdog times all that is submitted together
      setters.get("u_window")?.(band);
      gl.viewport(0, first, width, end - first);
      gl.drawArrays(gl.TRIANGLES, 0, 3);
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

  function upload({ size, texels }, { buffer, byteOffset }) {
    if (!size) return;
    const data = new globalThis[texels.array](buffer, byteOffset, size);
    gl.bindTexture(gl.TEXTURE_2D, textures[texels.texture]);
    transfer(texels, data, (...box) => gl.texSubImage2D(gl.TEXTURE_2D, 0, ...box));
  }

  function download({ size, texels, array }) {
    if (!size) return new globalThis[array](0);
    const data = new globalThis[texels.array](size);
    gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffers[texels.framebuffer]);
    data.set(...transfer(texels, data, (...box) => gl.readPixels(...box)));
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
  for (const spent of PLAN.onlyForLoad) gl.deleteTexture(textures[spent]);

  return (inputs) => {
    PLAN.inputs.forEach((input, at) => upload(input, inputs[at]));
    PLAN.eachRun.forEach(draw);
    for (const { indices, size, axis } of PLAN.checks) {
      const index = download(indices).find((at) => at < -size || at >= size);
      if (index === undefined) continue;
      throw new RangeError(`index ${index} is out of range for axis ${axis}, of size ${size}`);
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
      return prepare(gl, create);
    });
  } catch (error) {
    dispose();
    throw error;
  }
  return { run, dispose };
}
