// Playing, from the sound in the page or from the one file that belongs to it.
const LENGTH_SLACK = 0.25; // Seconds by which a browser may misjudge the length of the right file.
const player = byId("player");
const link = JSON.parse(byId("link").textContent);
let stopAt = Infinity;

function play(from, until = Infinity) {
  if (!player.getAttribute("src")) return;
  player.currentTime = from;
  stopAt = until;
  player.play().catch(() => {}); // A later click may cut this one short; a real failure reaches onerror.
}

function playOrPause() {
  if (player.paused) play(player.currentTime, stopAt);
  else player.pause();
}

function showPlayhead() {
  if (player.currentTime >= stopAt) {
    player.pause();
    stopAt = Infinity;
  }
  timeline.movePlayhead(player.currentTime);
  showTransport(player.currentTime, !player.paused);
}

function follow() {
  showPlayhead();
  if (!player.paused) requestAnimationFrame(follow);
}

function useSound(address) {
  byId("silent").hidden = true;
  player.src = address;
}

function refuseSound(cause) {
  player.removeAttribute("src");
  player.load();
  byId("silent").hidden = false;
  byId("sound-file").hidden = !link;
  byId("silent-cause").textContent = link ? `${cause} Choose the file ${link.name} that this page was made with:` : cause;
}

function embeddedSound() {
  const text = atob(byId("sound").textContent), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Blob([bytes], { type: "audio/webm" });
}

async function isLinkedFile(file) {
  if (file.size !== link.size) return false;
  const digest = await crypto.subtle.digest("SHA-256", await file.slice(...link.sampled).arrayBuffer());
  const digits = [...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0"));
  return digits.join("") === link.sha256;
}

byId("sound-file").onchange = async ({ target: { files: [file] } }) => {
  if (!file) return;
  if (await isLinkedFile(file)) useSound(URL.createObjectURL(file));
  else refuseSound(`${file.name} is another file, so it is not played.`);
};
player.onloadedmetadata = () => {
  if (link && Math.abs(player.duration - data.duration) > LENGTH_SLACK) {
    refuseSound(`The linked file lasts ${clock(player.duration, 1)}, so it is another recording.`);
  }
};
player.onerror = () => refuseSound("The sound cannot be played.");
player.onplay = follow;
player.onpause = player.ontimeupdate = showPlayhead; // A hidden tab draws no frames.
useSound(link ? link.address : URL.createObjectURL(embeddedSound()));
