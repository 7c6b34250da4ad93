// Two changes to how viser's page takes input.

// These keys drive the robot. Viser's commands listen on this element, and its camera, which they would fly, above it.
document.documentElement.addEventListener("keydown", (event) => {
  if (/^Key[WASDQE]$/.test(event.code)) event.stopPropagation();
});

// A slider's box takes "-0" for 0 and drops the sign, so it is not told of a negative number until that has a size.
window.addEventListener("input", (event) => {
  if (event.target.inputMode === "decimal" && /^-[0.]*$/.test(event.target.value)) event.stopPropagation();
}, true);
