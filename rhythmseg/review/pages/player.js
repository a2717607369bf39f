// Plays a recording from short clips that the server decodes, so that what is heard is exactly what is shown.
const LOOK_AHEAD = 2; // Seconds before a clip is due at which it is fetched.
const LEAD = 0.005; // Seconds that the sound card gets to start on time.

class ClipPlayer {
  context = new AudioContext({ latencyHint: "interactive" });
  clips = memory(60);
  run = null; // While playing: its stretch, its sources, and the context's time at the recording's time 0.
  pausedAt = 0;

  // onChange is called at each frame while the sound plays, and once when it stops.
  constructor(onChange, onFault) {
    this.onChange = onChange;
    this.onFault = onFault;
  }

  get isPlaying() { return this.run !== null; }

  get time() {
    if (this.run?.zero === undefined) return this.pausedAt;
    return clamp(this.context.currentTime - this.run.zero, this.run.from, this.run.reached);
  }

  clip(name, number) {
    return this.clips(`${number} ${name}`, async () => {
      const response = await request(`clip/${number}`, { name });
      return this.context.decodeAudioData(await response.arrayBuffer());
    });
  }

  prepare(name, time) {
    return this.clip(name, Math.floor(time / settings.clipSeconds));
  }

  play(name, from, until) {
    this.moveTo(from);
    const run = (this.run = { from, until, reached: from, sources: [] });
    this.context.resume();
    this.feed(run, name).catch((error) => {
      if (this.run === run) this.pause();
      this.onFault(error);
    });
    this.follow(run);
  }

  pause() {
    this.moveTo(this.time);
  }

  moveTo(time) {
    for (const source of this.run?.sources ?? []) source.stop();
    this.run = null;
    this.pausedAt = time;
    this.onChange();
  }

  async feed(run, name) {
    const { clipSeconds, clipMargin } = settings;
    for (let number = Math.floor(run.from / clipSeconds); run.reached < run.until; number++) {
      const buffer = await this.clip(name, number);
      if (this.run !== run) return;
      const start = run.reached, end = Math.min(run.until, (number + 1) * clipSeconds);
      // The first clip, and one that came late, set the clock.
      const earliestZero = this.context.currentTime + LEAD - start;
      run.zero = Math.max(run.zero ?? -Infinity, earliestZero);
      const source = new AudioBufferSourceNode(this.context, { buffer });
      source.connect(this.context.destination);
      source.start(run.zero + start, start - number * clipSeconds + clipMargin, end - start);
      run.sources = [...run.sources.slice(-2), source];
      run.reached = end;
      source.onended = () => {
        if (this.run === run && end === run.until) this.moveTo(end);
      };
      while (this.run === run && run.zero + end - this.context.currentTime > LOOK_AHEAD) await pause(200);
      if (this.run !== run) return;
    }
  }

  follow(run) {
    if (this.run !== run) return;
    this.onChange();
    requestAnimationFrame(() => this.follow(run));
  }
}

function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
