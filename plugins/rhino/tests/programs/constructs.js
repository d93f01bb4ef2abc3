// ES5, which both Rhino and Nashorn run.
/* global Host, Probe, java */ /* eslint no-unused-vars: 0, no-with: 0, no-undef: 0 */
function probe(name) {
  new Probe(name);
}

new Probe("top");
(function () { probe("anonymous"); })();
var assigned = function () { probe("assigned"); };
assigned();
(function named() { probe("named"); })();

function $get_item_2() { probe("punctuation"); }
function pay_gen() { $get_item_2(); }
function script() { pay_gen(); }
function größe() { script(); }
größe();

function outer() {
  function inner() { probe("nested"); }
  (function () { function inner() { probe("same name"); } inner(); })();
  inner();
}
outer();

function countdown(n, name) {
  if (n > 0) {
    countdown(n - 1, name);
  } else {
    probe(name);
  }
}
countdown(150, "recursion");

function throughNatives(n) {
  if (n > 0) {
    [n].forEach(function each() { throughNatives(n - 1); });
  } else {
    probe("many runs");
  }
}
throughNatives(40);

function Cart(name) { probe(name); }
Cart.prototype.total = function () { probe("method"); };
new Cart("constructor").total();
Cart.call({}, "call");
Cart.apply({}, ["apply"]);
Cart.bind({}, "bind")();

var shelf = {
  get price() { probe("getter"); return 1; },
  set price(value) { probe("setter " + value); },
  valueOf: function () { probe("valueOf"); return 1; },
  toJSON: function () { probe("toJSON"); return 1; },
  __noSuchMethod__: function (name) { probe(name); }
};
shelf.price = shelf.price + shelf;
JSON.stringify(shelf);
shelf.missing();

"a".replace(/a/, function replacer() { probe("replace"); return ""; });
[2, 1].sort(function order() { probe("sort"); return 0; });

function handlers() {
  try {
    null.field;
  } catch (error) {
    probe("catch");
  } finally {
    probe("finally");
  }
  with ({ name: "with" }) {
    probe(name);
  }
}
handlers();

function evaluates() {
  eval("probe('eval')");
  eval("\n\nfunction made() { eval('probe(\"eval in eval\")'); }\nmade()");
  (0, eval)("probe('indirect eval')");
  new Function("name", "probe(name)")("Function");
}
evaluates();

var table = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, probe("literal"), { a: 1 }];

Host.relay(function called() { probe("interface " + table.length); });
new java.lang.Runnable({ run: function () { probe("adapter"); } }).run();
var list = new java.util.ArrayList(["b", "a"].length);
list.add("b");
list.add("a");
java.util.Collections.sort(list, function byValue() { probe("comparator"); return 0; });
var thread = new java.lang.Thread(new java.lang.Runnable({ run: function work() { probe("thread"); } }));
thread.start();
thread.join();
