// Nashorn's own stack misnames these. Each probe states the frames that it expects.
/* global Host, Probe */
[1].forEach(() => new Probe("<anonymous> names.js:3, <program> names.js:3"));
({ get $total() { return new Probe("get $total names.js:4, <program> names.js:4"); } }).$total;

// Too large for one JVM method.
var filler = new Array(1501).join("sum = sum * 2 + String(sum).length;\n");
Host.run(this, "function huge(again) {\nvar sum = 1;\n" + filler +
  "if (again) huge(false); else new Probe('huge big.js:1503, huge big.js:1503, <program> big.js:3006, <program> names.js:8');\n" +
  "}\nvar sum = 1;\n" + filler + "huge(true);", "big.js");
