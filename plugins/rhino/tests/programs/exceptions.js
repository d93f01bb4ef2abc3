// ES5, which both Rhino and Nashorn run. Each case prints what its `catch` sees.
/* global Host, java */ /* eslint no-unused-vars: 0, no-useless-catch: 0 */
function attempt(action) {
  try {
    action();
  } catch (error) {
    var isObject = typeof error === "object" && error !== null;
    java.lang.System.out.println("CAUGHT\t" + (isObject ? error.name + "\t" + error.message : error));
  }
}

function ShopError(message) {
  this.message = message;
}
ShopError.prototype = Object.create(RangeError.prototype);
ShopError.prototype.name = "ShopError";

function SoldOut(item) {
  Error.call(this, item);
  this.message = "no " + item + " in aisle " + item.length.toFixed();
}
SoldOut.prototype = Object.create(ShopError.prototype);
SoldOut.prototype.name = "SoldOut";

function Declined(message) {
  Error.captureStackTrace(this);
  this.name = "Declined";
  this.message = message;
}
Declined.prototype = new Error();

function again(action) {
  try { action(); } catch (error) { throw error; } finally { action = null; }
}

attempt(function nullField() { return null.field; });
attempt(function notAFunction() { ({}).missing(); });
attempt(function unknownName() { return this.Missing.prototype; });
attempt(function undeclared() { eval("nowhere"); });
attempt(function badJson() { JSON.parse("{"); });
attempt(function badEval() { eval("1 +* 2"); });
attempt(function builtIn() { throw new RangeError("x"); });
attempt(function subclass() { throw new ShopError("closed"); });
attempt(function grandchild() { throw new SoldOut("tea"); });
attempt(function ownName() { throw new Declined("no funds"); });
attempt(function plain() { throw new Error("first"); });
java.lang.Thread.sleep(200); // So that the agent remembers what a plain `Error` is called.
attempt(function renamed() { var error = new Error("stop"); error.name = "Abort"; throw error; });
attempt(function literal() { throw { name: "Literal", message: "ad hoc" }; });
attempt(function () { again(function rethrown() { throw new URIError("twice"); }); });
attempt(function () { again(function rethrownByRuntime() { return undefined.field; }); });
attempt(function () { Host.relay(function throughJava() { throw new EvalError("far"); }); });
attempt(function text() { throw "text"; });
attempt(function text() { throw "text"; });
attempt(function number() { throw 4.5; });

// None of these is a JavaScript exception.
new Error("never thrown");
try { throw new java.io.IOException("closed"); } catch (error) { /* It is Java's. */ }
try { again(function () { java.lang.Integer.parseInt("free"); }); } catch (error) { /* Likewise. */ }
if (this.hasGenerators) eval("for (var x of (function* () { yield 1; return 2; })()); (function* () {})().next()");
