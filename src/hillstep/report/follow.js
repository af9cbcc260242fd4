
// Reloads the page when a newer one has been built beside it. See pulse.py.
const { built, folder, beat, stale } = document.currentScript.dataset;
const PATIENCE = 1800; // seconds after the last pulse, in which the run's final report may still come
const now = () => Date.now() / 1000;
const badge = document.getElementById("live");
let lastPulse = now();

function read(name) {
  return new Promise((resolve) => {
    const link = document.createElement("link");
    link.rel = "stylesheet";
    link.href = `${folder}/${name}.css?${Date.now()}`;
    link.onload = link.onerror = () => {
      resolve(Number(getComputedStyle(document.documentElement).getPropertyValue(`--${name}`)));
      link.remove();
    };
    document.head.append(link);
  });
}

async function follow() {
  const pulse = await read("pulse");
  const latest = await read("built");
  lastPulse = pulse || lastPulse;
  badge.hidden = now() - pulse > stale;
  if (latest > built && getSelection().isCollapsed) {
    history.replaceState({ ...history.state, wanted: latest }, "");
    location.reload();
  } else if ((pulse || latest) && now() - lastPulse < PATIENCE) {
    setTimeout(follow, beat * 1000);
  }
}

// A copy under another name is not the page that gets rebuilt, and one reload shows that.
if (!(history.state?.wanted > built)) {
  badge.hidden = !history.state?.wanted; // so that it does not blink at each reload
  follow();
}
