// A whole JavaScript stack, 30 calls deep: Rhino's own `stack` beside a capture.
/* global Packages, java */
var Rounds = Packages.Rounds;
var Probe = Packages.Probe;
var random = new java.util.Random(1);
var steps = [];

function define(index) {
  var source = 'function step' + index + '(depth, work) {\n' +
    '  return 0 + (depth ? steps[random.nextInt(256)](depth - 1, work) : work());\n}';
  return new Function('steps', 'random', 'return ' + source)(steps, random);
}

// Adding 0 keeps a call from being a tail call, which would leave no frame.
function same(depth, work) {
  return 0 + (depth ? same(depth - 1, work) : work());
}

function own() {
  var start = Rounds.now();
  var length = 0;
  for (var count = 0; count < 200; count++) length += new Error().stack.length;
  return length && (Rounds.now() - start) / 200;
}

function captured() {
  var start = Rounds.now();
  Probe.make(4000);
  return (Rounds.now() - start) / 4000;
}

function ownWhenCold() {
  Probe.chill();
  var start = java.lang.System.nanoTime();
  return new Error().stack.length && java.lang.System.nanoTime() - start;
}

function capturedWhenCold() {
  return 0 + Probe.makeWhenCold();
}

function varied(count, work) {
  var times = [];
  while (times.length < count) times.push(steps[0](26, work));
  return times.sort(function (a, b) { return a - b; })[count >> 1];
}

while (steps.length < 256) steps.push(define(steps.length));
var rounds = new Rounds();
rounds.add('hot-own', function () { return same(27, own); });
rounds.add('hot-own-again', function () { return same(27, own); });
rounds.add('cold-own', function () { return varied(41, ownWhenCold); });
rounds.addCaptures('hot-captured', 4000, function () { return same(27, captured); });
rounds.addCaptures('cold-captured', 201, function () { return varied(201, capturedWhenCold); });
rounds.run(15, 21);
