// Writes programs whose functions call each other in random ways, and runs them.
/* global Host, hasGenerators */ /* exported probes */
var state;
function below(limit) {
  state = (state * 48271) % 2147483647;
  return state % limit;
}

// In each, F stands for the callee.
var calls = [
  "F();",
  "new F();",
  "F.call(null);",
  "F.apply(null, []);",
  "F.bind(null)();",
  "[1].forEach(F);",
  "[1].map(function () { F(); });",
  "'a'.replace(/a/, function swap() { F(); return ''; });",
  "({ get it() { F(); return 1; } }).it;",
  "+{ valueOf: function number() { F(); return 1; } };",
  "eval('F();');",
  "Host.relay(function relayed() { F(); });",
  "try { (function fails() { F(); throw 1; })(); } catch (e) { here(); }",
  "try { [1].forEach(function fails() { F(); null.x; }); } catch (e) { here(); }",
  "Host.swallow(function fails() { F(); throw 1; });",
  "try { here(); } finally { F(); }"
];
var generatorCalls = [
  "(function* once() { F(); yield 1; })().next();",
  "for (var x of (function* twice() { yield 1; F(); yield 2; })()) new Probe('p' + probes++);",
  "endless.next(); new F();",
  "endless.next(); endless.next(); [1].forEach(F);",
  "(function* outer() { yield* (function* inner() { F(); yield 1; })(); })().next();"
];

function program(kinds) {
  var size = 14;
  var lines = ["function here() { new Probe('p' + probes++); }"];
  if (hasGenerators) lines.push("var endless = (function* () { for (;;) yield 1; })();");
  for (var index = 0; index < size; index++) {
    lines.push("function f" + index + "() {");
    for (var count = 1 + below(2); count > 0 && index < size - 1; count--) {
      var callee = "f" + Math.min(size - 1, index + 1 + below(3));
      lines.push("  " + kinds[below(kinds.length)].replace("F(", callee + "(").replace(/\bF\b/, callee));
    }
    if (index === size - 1 || below(3) === 0) lines.push("  new Probe('p' + probes++);");
    lines.push("}");
  }
  return lines.concat("f0();").join("\n");
}

var probes = 0;
for (var seed = 1; seed <= 12; seed++) {
  state = seed * 7919;
  var kinds = hasGenerators && seed > 6 ? calls.concat(generatorCalls, this.moreCalls || []) : calls;
  Host.run(this, program(kinds), "graph" + seed + ".js");
}
