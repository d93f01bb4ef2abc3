// Random call graphs in which runs that have yielded end by an exception. Before 1.9, that leaves
// entries in the interpreter's list which look alive.
/* global Host */ /* exported moreCalls */
var moreCalls = [
  "Host.swallow(function leaks() { endless.next(); throw 1; }); new F();",
  "Host.swallow(function leaks() { endless.next(); endless.next(); F(); null.x; }); F();",
  "try { [1].forEach(function leaks() { endless.next(); endless.next(); throw 1; }); } catch (e) { F(); }",
  "try { for (var y of (function* fails() { yield 1; F(); throw 1; })()); } catch (e) { new F(); }"
];
Host.run(this, Host.read("random_graph.js"), "random_graph.js");
