const SWITCHES = `BLEND CULL_FACE DEPTH_TEST DITHER RASTERIZER_DISCARD SAMPLE_ALPHA_TO_COVERAGE
  SAMPLE_COVERAGE SCISSOR_TEST STENCIL_TEST`.split(/\s+/);
const PACKING = { ALIGNMENT: 1, ROW_LENGTH: 0, SKIP_PIXELS: 0, SKIP_ROWS: 0 };

// Sets a known state. The steps in `undo` put back the caller's.
function isolate(gl, undo) {
  const get = (name) => gl.getParameter(gl[name]);
  const set = (name, setter, value = null) => {
    const old = get(name);
    undo.unshift(() => setter(old));
    setter(value);
  };
  const store = (name, value) => set(name, (to) => gl.pixelStorei(gl[name], to), value);
  const bind = (name, kind) => set(`${name}_BINDING`, (to) => gl[`bind${kind}`](gl[name], to));
  if (get("TRANSFORM_FEEDBACK_ACTIVE") && !get("TRANSFORM_FEEDBACK_PAUSED")) {
    gl.pauseTransformFeedback();
    undo.unshift(() => gl.resumeTransformFeedback());
  }
  for (const name of SWITCHES) set(name, (on) => gl[on ? "enable" : "disable"](gl[name]));
  for (const way of ["PACK", "UNPACK"]) {
    for (const name in PACKING) store(`${way}_${name}`, PACKING[name]);
    bind(`PIXEL_${way}_BUFFER`, "Buffer");
  }
  store("UNPACK_FLIP_Y_WEBGL", 0);
  store("UNPACK_PREMULTIPLY_ALPHA_WEBGL", 0);
  store("UNPACK_COLORSPACE_CONVERSION_WEBGL", gl.BROWSER_DEFAULT_WEBGL);
  bind("DRAW_FRAMEBUFFER", "Framebuffer");
  bind("READ_FRAMEBUFFER", "Framebuffer");
  set("COLOR_WRITEMASK", (to) => gl.colorMask(...to), [1, 1, 1, 1]);
  set("VIEWPORT", (to) => gl.viewport(...to), [0, 0, 1, 1]);
  // A program that was deleted while in use is freed as soon as it is replaced.
  const program = get("CURRENT_PROGRAM");
  const isDeleted = program && gl.getProgramParameter(program, gl.DELETE_STATUS);
  set("CURRENT_PROGRAM", (to) => gl.useProgram(isDeleted ? null : to));
  set("VERTEX_ARRAY_BINDING", (to) => gl.bindVertexArray(to));
  for (let unit = 0; unit < PLAN.units; unit++) {
    set("ACTIVE_TEXTURE", (to) => gl.activeTexture(to), gl.TEXTURE0 + unit);
    set("TEXTURE_BINDING_2D", (to) => gl.bindTexture(gl.TEXTURE_2D, to));
    set("SAMPLER_BINDING", (to) => gl.bindSampler(unit, to));
    undo.unshift(() => gl.activeTexture(gl.TEXTURE0 + unit));
  }
}

// A context's objects and jobs. A job yields to the page until the GPU catches up.
export class Device {
  objects = new Map();
  jobs = [];

  constructor(gl, shared) {
    Object.assign(this, { gl, shared });
    this.witness = this.create("Shader", gl.VERTEX_SHADER); // is gone after a context loss
    this.vertices = this.create("VertexArray");
    if (!shared) isolate(gl, []);
  }

  create(kind, ...options) {
    const object = this.gl[`create${kind}`](...options);
    this.objects.set(object, () => this.gl[`delete${kind}`](object));
    return object;
  }

  remove(object) {
    this.objects.get(object)();
    this.objects.delete(object);
  }

  dispose() {
    if (this.gl.isShader(this.witness)) this.objects.forEach((remove) => remove());
    if (!this.shared) this.gl.getExtension("WEBGL_lose_context")?.loseContext();
    this.disposed = true;
  }

  checkContext(intact = !this.gl.isContextLost()) {
    if (!intact) throw new Error("the WebGL context was lost; load again");
  }

  // Returns the latest GL error. It is kept on the context, as another model may read it first.
  lastError() {
    const { gl } = this, error = gl.getError();
    while (error && gl.getError());
    return error ? (gl.modelError = [error]) : gl.modelError;
  }

  // An error may be that of any queued job, so it fails them all.
  checkErrors(hint = "") {
    const last = this.lastError(), error = last !== this.cleared && last[0];
    if (error === this.gl.OUT_OF_MEMORY) throw new Error("WebGL is out of memory");
    if (error) throw new Error(`WebGL failed with error 0x${error.toString(16)}${hint}`);
  }

  clearErrors() {
    if (!this.jobs.length) this.cleared = this.lastError();
  }

  use(work) {
    const { gl } = this, undo = [];
    if (this.disposed) throw new Error("the model was used after dispose");
    this.checkContext(gl.getShaderSource(this.witness) !== null); // isShader would block
    try {
      if (this.shared) isolate(gl, undo);
      gl.bindVertexArray(this.vertices);
      return work();
    } finally {
      this.checkContext(); // a lost context explains any other error
      for (const step of undo) step();
    }
  }

  // Runs the first job to its next yield, and returns whether it ended.
  advance() {
    const [{ steps, resolve, reject }] = this.jobs;
    try {
      const { done, value } = this.use(() => steps.next());
      if (!done) return false;
      resolve(value);
    } catch (error) {
      reject(error);
    }
    this.jobs.shift();
    return true;
  }

  async serve() {
    const { gl, jobs } = this;
    while (jobs.length) {
      const [job] = jobs;
      if (this.advance()) continue;
      const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
      gl.flush();
      do await new Promise((resolve) => setTimeout(resolve));
      while (!gl.isContextLost() && gl.clientWaitSync(fence, 0, 0) === gl.TIMEOUT_EXPIRED);
      gl.deleteSync(fence);
      if (job !== jobs[0]) return; // runNow has ended it
    }
  }

  runLater(steps) {
    return new Promise((resolve, reject) => {
      if (this.jobs.push({ steps, resolve, reject }) === 1) this.serve();
    });
  }

  // Finishes the queued jobs, and then runs this one. No job yields while `blocking` is set.
  runNow(steps) {
    this.blocking = true;
    try {
      while (this.jobs.length) this.advance();
      return this.use(() => steps.next().value);
    } finally {
      this.blocking = false;
    }
  }
}
