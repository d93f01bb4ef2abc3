// Makes an exception on each of many random paths, and prints Rhino's own stack for it.
/* global java */
var out = java.lang.System.out;
var random = new java.util.Random(1);

function leaf() {
  var both = [new java.lang.IllegalStateException(), new Error().stack];
  out.println(both[1].match(/:\d+/g).join(' ').replace(/:/g, ''));
}

function plain(depth) {
  go(depth - 1);
}

// Each of these is another run of the interpreter.
function throughABuiltin(depth) {
  [depth - 1].forEach(go);
}

function go(depth) {
  var choice = random.nextInt(3);
  if (!depth) {
    leaf();
  } else if (choice === 0) {
    plain(depth);
  } else if (choice === 1) {
    throughABuiltin(depth);
  } else {
    plain(depth);
  }
}

for (var turn = 0; turn < java.lang.Integer.getInteger('turns'); turn++) {
  go(2 + random.nextInt(24));
  if (turn % 500 === 250) java.lang.System.gc();
}
