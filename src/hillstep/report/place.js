
// Keeps the reader's place across a reload, although what lies above it may have grown.
function remember() {
  const all = [...document.querySelectorAll("header, section, h3[id], details")];
  const marks = all.filter((each) => !each.parentElement.closest("details:not([open])"));
  const mark = marks.findLast((each) => each.getBoundingClientRect().top < 100) ?? marks[0];
  const open = [...document.querySelectorAll("details[open]")].map((each) => each.id);
  history.scrollRestoration = "manual";
  history.replaceState({ ...history.state, open, mark: mark.id, top: mark.getBoundingClientRect().top }, "");
}

function reveal(entry) {
  for (; entry; entry = entry.parentElement.closest("details")) entry.open = true;
}

if (history.state?.mark) {
  const { open, mark, top } = history.state;
  const target = document.getElementById(mark);
  open.forEach((id) => reveal(document.getElementById(id)));
  reveal(target?.parentElement.closest("details"));
  if (target) scrollBy(0, target.getBoundingClientRect().top - top);
}
addEventListener("beforeunload", remember);

// On paper, the keeps are open.
let opened = [];
addEventListener("beforeprint", () => {
  const keeps = [...document.querySelectorAll("details.keep, details.part:has(.keep)")];
  opened = keeps.filter((each) => !each.open);
  opened.forEach((each) => (each.open = true));
});
addEventListener("afterprint", () => opened.forEach((each) => (each.open = false)));
