/* global Probe */
function leaf(name) {
  new Probe(name);
}

function replaced(name) {
  return leaf(name);
}

function waits() {
  return ["through Java"].map(replaced);
}

replaced("direct");
waits();
