// The system resets a GPU that stays busy for long. So work goes in batches of about 50 ms, with a
// wait after eight. It is counted in instructions, of which an old phone does 2 ** 33 a second.
export class Watchdog {
  batch = 2 ** 30;
  unsent = 0;
  unfinished = 0;

  // Restarts the clock as work begins, so that a pause is not timed.
  resume() {
    this.started = performance.now();
  }

  // Fits the batch to the measured speed, once the GPU has finished everything.
  finished() {
    const speed = this.unfinished / (performance.now() - this.started + 1);
    const fitting = Math.min(speed * 50, 8 * this.batch, 2 ** 36);
    if (this.unfinished >= this.batch) this.batch = Math.max(fitting, 2 ** 28);
    this.unsent = this.unfinished = 0;
    this.resume();
  }

  // Counts a draw that is about to be made, and returns whether to wait after it.
  count(gl, work) {
    if (this.unsent && this.unsent + work > this.batch) {
      gl.flush();
      this.unsent = 0;
    }
    this.unsent += work;
    this.unfinished += work;
    return this.unfinished >= 8 * this.batch;
  }
}
