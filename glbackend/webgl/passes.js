import { Watchdog } from "./watchdog.js";

// Maps `work` over `items`, and yields to the page every 8 ms.
function* sliced(items, work) {
  const results = [];
  while (results.length < items.length) {
    yield;
    const end = performance.now() + 8;
    do results.push(work(items[results.length]));
    while (results.length < items.length && performance.now() < end);
  }
  return results;
}

export class Passes {
  watchdog = new Watchdog();
  runs = PLAN.shapes.map(() => 0);
  steps = []; // of the open loops

  constructor(device) {
    Object.assign(this, { device, gl: device.gl });
  }

  *prepare() {
    const { gl } = this, parallel = gl.getExtension("KHR_parallel_shader_compile");
    const vertex = this.compile(gl.VERTEX_SHADER, PLAN.vertexShader);
    this.programs = PLAN.fragmentShaders.map((source) => {
      const program = this.device.create("Program");
      const fragment = this.compile(gl.FRAGMENT_SHADER, source);
      for (const shader of [vertex, fragment]) gl.attachShader(program, shader);
      gl.linkProgram(program);
      return { program, fragment, source, locations: {} };
    });
    const done = ({ program }) => gl.getProgramParameter(program, parallel.COMPLETION_STATUS_KHR);
    while (parallel && !this.programs.every(done)) yield;
    yield* sliced(this.programs, ({ program, fragment, source }) => {
      if (gl.getProgramParameter(program, gl.LINK_STATUS)) return;
      const log = gl.getShaderInfoLog(fragment) || gl.getProgramInfoLog(program);
      const line = source.split("\n")[/0:(\d+)/.exec(log)?.[1] - 1] ?? "";
      throw new Error(`WebGL rejected a shader: ${log}\n${line}`);
    });
    this.textures = PLAN.textures.map((kind) => this.makeTexture(...kind));
    this.framebuffers = yield* sliced(PLAN.framebuffers, (to) => this.makeFramebuffers(to));
  }

  compile(type, source) {
    const shader = this.device.create("Shader", type);
    this.gl.shaderSource(shader, source);
    this.gl.compileShader(shader);
    return shader;
  }

  makeTexture(format, width, rows) {
    const { gl } = this, texture = this.device.create("Texture");
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texStorage2D(gl.TEXTURE_2D, 1, gl[format], width, rows);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
    return texture;
  }

  // Makes a framebuffer, or several if the GPU holds fewer targets: older iPhones take two RGBA32F.
  makeFramebuffers(targets, first = 0) {
    const { gl } = this, framebuffer = this.device.create("Framebuffer");
    gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
    const points = targets.map((number, at) => {
      const point = gl.COLOR_ATTACHMENT0 + first + at;
      gl.framebufferTexture2D(gl.FRAMEBUFFER, point, gl.TEXTURE_2D, this.textures[number], 0);
      return point;
    });
    gl.drawBuffers([...Array(first).fill(gl.NONE), ...points]);
    gl.readBuffer(points[0]);
    const status = gl.checkFramebufferStatus(gl.FRAMEBUFFER);
    if (status === gl.FRAMEBUFFER_COMPLETE) return [{ framebuffer, target: targets[0] }];
    this.device.checkErrors(); // memory may have run out
    const half = targets.length >> 1;
    if (!half) throw new Error(`WebGL cannot draw to a texture: status 0x${status.toString(16)}`);
    return [[0, half], [half]].flatMap(([from, end]) =>
      this.makeFramebuffers(targets.slice(from, end), first + from));
  }

  // Computes a loop's step, or a random draw's number, which counts on from all earlier runs.
  word([start, byRun, byStep, bits]) {
    const dot = (a, b) => BigInt(a.reduce((sum, factor, at) => sum + factor * b[at], 0));
    const number = BigInt(start) + dot(byRun, this.runs) + dot(byStep, this.steps);
    return Number(BigInt.asIntN(32, number >> BigInt(bits)));
  }

  // Draws some rows of a pass. If a `picture` is given, it is read in place of the pass's textures.
  drawRows(pass, framebuffer, first, end, picture) {
    const { gl } = this, { program, locations } = this.programs[pass.program];
    const [shift, width] = pass.grid;
    gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
    gl.useProgram(program);
    pass.textures.forEach((number, unit) => {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, picture ?? this.textures[number]);
    });
    for (const [at, ...word] of pass.counters ?? []) pass.uniforms.u_scalars[at] = this.word(word);
    const uniforms = { ...pass.uniforms, u_window: [shift, width, first, end] };
    for (const [name, words] of Object.entries(uniforms)) {
      if (!(name in locations)) locations[name] = gl.getUniformLocation(program, name);
      gl[words.length > 1 ? "uniform4iv" : "uniform1iv"](locations[name], words);
    }
    gl.viewport(0, first, width, end - first);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }

  *draw(pass, picture) {
    const { watchdog, device } = this, [, width, all] = pass.grid, rowWork = pass.work * width;
    // A pass that adds a row to a loop's stacked output draws only this step's `band` of texels.
    const start = pass.band ? pass.band * this.steps.at(-1) : 0;
    const rows = pass.band ? Math.ceil((start + pass.band) / width) : all;
    for (const part of this.framebuffers[pass.framebuffer]) {
      for (let first = Math.floor(start / width), end; first < rows; first = end) {
        end = Math.min(first + Math.max(1, Math.floor(watchdog.batch / rowWork)), rows);
        const mustWait = watchdog.count(this.gl, (end - first) * rowWork);
        this.drawRows(pass, part.framebuffer, first, end, picture);
        if (!mustWait) continue;
        if (!device.blocking) yield;
        if (device.blocking) this.read(part, 1); // finish() may return at once
        watchdog.finished();
      }
    }
  }

  *perform(commands) {
    for (const command of commands) {
      if (command.copies) this.copy(command.copies);
      else yield* command.turns ? this.repeat(command) : this.draw(command);
    }
  }

  *repeat({ turns, steps, reverse, afterOdd }) {
    if (steps.framebuffers) {
      const finish = this.download(steps);
      if (!this.device.blocking) yield;
      steps = Number(finish()[0]);
    } else if (steps.length) steps = this.word(steps);
    if (steps >= 2 ** 31) throw new RangeError(`a loop cannot have ${steps} steps`);
    for (let done = 0; done < steps; done++) {
      this.steps.push(reverse ? steps - 1 - done : done);
      yield* this.perform(turns[done & 1]);
      this.steps.pop();
    }
    if (steps % 2 > 0) yield* this.perform(afterOdd);
  }

  // Starts to read `size` words, and returns a function that finishes the read.
  read({ framebuffer, target }, size) {
    const { gl, device } = this, [format, side] = PLAN.textures[target];
    const [layout, type, array] = PLAN.formats[format].read, Words = globalThis[array];
    const width = Math.min(side, size), rows = Math.ceil(size / 4 / width);
    const readTo = (to) => gl.readPixels(0, 0, width, rows, gl[layout], gl[type], to);
    gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
    if (device.blocking) {
      const words = new Words(4 * width * rows);
      gl.bindBuffer(gl.PIXEL_PACK_BUFFER, null);
      readTo(words);
      return () => (size < words.length ? words.slice(0, size) : words);
    }
    const buffer = device.create("Buffer");
    gl.bindBuffer(gl.PIXEL_PACK_BUFFER, buffer);
    gl.bufferData(gl.PIXEL_PACK_BUFFER, 16 * width * rows, gl.STREAM_READ);
    readTo(0);
    return () => {
      const words = new Words(size);
      gl.bindBuffer(gl.PIXEL_PACK_BUFFER, buffer);
      gl.getBufferSubData(gl.PIXEL_PACK_BUFFER, 0, words);
      device.remove(buffer);
      return words;
    };
  }

  // Starts to read a tensor. A 64-bit or complex element is a word in each of two textures.
  download({ array, size, framebuffers }) {
    const reads = framebuffers.map((number) => this.read(this.framebuffers[number][0], size));
    return () => {
      const [words = [], second] = reads.map((finish) => finish()), Data = globalThis[array];
      if (second) {
        const both = new words.constructor(2 * size);
        for (let at = 0; at < 2 * size; at++) both[at] = (at & 1 ? second : words)[at >> 1];
        return new Data(both.buffer);
      }
      if (array === "Float16Array") return new Data(new Uint16Array(words).buffer);
      return words instanceof Data ? words : new Data(words);
    };
  }

  // Writes `size` words, from row `first` on: all of `data`'s, or one of each `planes`.
  write(number, first, size, { buffer, byteOffset }, plane = 0, planes = 1) {
    const { gl } = this, [format, width] = PLAN.textures[number];
    const [layout, type, array] = PLAN.formats[format].write, Words = globalThis[array];
    const all = new Words(buffer, byteOffset, size * planes);
    const words = planes > 1 ? new Words(size).map((_, at) => all[planes * at + plane]) : all;
    const send = (row, rows, data) =>
      gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, row, width, rows, gl[layout], gl[type], data);
    const rows = Math.floor(size / (4 * width)), rest = new Words(4 * width);
    rest.set(words.subarray(rows * rest.length));
    gl.bindTexture(gl.TEXTURE_2D, this.textures[number]);
    if (rows) send(first, rows, words);
    if (size % rest.length) send(first + rows, 1, rest);
  }

  copy(pairs) {
    const { gl } = this;
    for (const [from, to] of pairs) {
      gl.bindFramebuffer(gl.FRAMEBUFFER, this.framebuffers[from][0].framebuffer);
      gl.bindTexture(gl.TEXTURE_2D, this.textures[to]);
      gl.copyTexSubImage2D(gl.TEXTURE_2D, 0, 0, 0, 0, 0, ...PLAN.textures[to].slice(1));
    }
  }

  // Runs one shape, and returns the data of its outputs, with null for the `skipped` one.
  *run({ inputs, eachRun, checks, outputs }, given, skipped) {
    this.watchdog.resume();
    inputs.forEach(({ size, textures }, at) => {
      const { data } = given[at], planes = textures.length;
      if (data) textures.forEach((to, plane) => this.write(to, 0, size, data, plane, planes));
    });
    for (const [at, { texture }] of given.entries()) {
      if (!texture) continue;
      yield* this.draw(inputs[at].fromPicture, texture);
      this.device.remove(texture);
    }
    this.steps = [];
    yield* this.perform(eachRun);
    const reads = [...outputs, ...checks].map((value) => value !== skipped && this.download(value));
    if (!this.device.blocking) yield;
    const results = reads.map((finish) => (finish ? finish() : null));
    this.watchdog.finished();
    this.device.checkErrors(given.some(({ picture }) => picture) ? "; is a picture scaled?" : "");
    results.splice(outputs.length).forEach(([found], at) => {
      const { index, message } = checks[at];
      if (!found) return;
      if (!index) throw new Error(message);
      const [bad] = globalThis[index].of(found); // which may be signed
      throw new RangeError(message.replace("{}", bad));
    });
    return results;
  }
}
