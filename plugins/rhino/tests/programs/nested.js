/* global Probe, next */
function visit() {
  next.run();
  new Probe("after");
}

[1].forEach(function each() { visit(); });
