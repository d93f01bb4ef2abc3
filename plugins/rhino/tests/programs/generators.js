// Before 1.9, the interpreter's own stack is wrong after a `yield`, and the compiler's is right.
/* global Host, Probe, JavaAdapter, java */ /* eslint no-unused-vars: 0 */
function* count(n, name) {
  for (var i = 0; i < n; i++) {
    if (name) new Probe(name + " " + i);
    yield i;
  }
}

function* delegate() {
  yield* count(2, "delegated");
}

function drain(generator) {
  while (!generator.next().done);
}

function resumes() {
  var generator = count(2, "resumed");
  generator.next();
  new Probe("straight after a yield");
  [1].forEach(function elsewhere() { generator.next(); });
  new Probe("after a callback that yielded");
}
resumes();
drain(delegate());

[1].forEach(function outer() {
  [1].forEach(function middle() {
    for (var item of count(20)) item++;
    new Probe("after for-of");
    drain(count(20));
    [1].forEach(function inner() { new Probe("callback after leaks"); });
  });
  new Probe("after a leaky callback");
});

function* guarded() {
  try {
    yield 1;
  } catch (error) {
    new Probe("thrown into");
    yield 2;
  } finally {
    new Probe("closed");
  }
}
var generator = guarded();
generator.next();
generator.throw(1);
generator.return(1);

function* callsBack() {
  yield 1;
  Host.relay(() => { new Probe("Java in a generator"); });
}
drain(callsBack());

try {
  [1].forEach(function fails() { drain(count(3)); throw 1; });
} catch (error) {
  [1].forEach(function recovers() { new Probe("after a leaky callback that threw"); });
}

[1].map(() => new Probe("arrow"));
Promise.resolve(1).then(function settled() { new Probe("promise"); });
new JavaAdapter(java.util.TimerTask, { run: function () { new Probe("JavaAdapter"); } }).run();
for (var item of count(5000)) item++;
new Probe("after thousands of yields");
