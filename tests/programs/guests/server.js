// One thread is stuck and one runs. It prints the stuck one's stack as Rhino gives it, and then
// as the Java API does for each line of input.
/* global java, org, Packages */

var stacks = new java.util.concurrent.SynchronousQueue();

function report() {
  var places = new org.mozilla.javascript.EvaluatorException("").getScriptStack().slice(1);
  stacks.put(places.map(function (place) {
    return (place.functionName || "<anonymous>") + " " + place.fileName + ":" + place.lineNumber;
  }).join("\t"));
}

function throughTheApi(thread) {
  return Packages.stackglot.Stacks.of(thread, 1024).frames().toArray().filter(function (frame) {
    return frame.lang() == "javascript" && !frame.isBuiltin();
  }).map(function (frame) {
    return frame["function"]() + " " + frame.file() + ":" + frame.line();
  }).join("\t");
}

function charge() {
  [1].forEach(function () {
    return report() || java.util.concurrent.locks.LockSupport.parkNanos(1e15);
  });
}

function serve() {
  charge();
}

function ping(depth) {
  if (depth > 0) pong(depth - 1);
}

function pong(depth) {
  if (depth > 0) ping(depth - 1);
}

function spin() {
  for (var depth = 0; ; depth = (depth + 7) % 40) ping(depth);
}

function start(work, name) {
  var thread = new java.lang.Thread(new java.lang.Runnable({ run: work }), name);
  thread.setDaemon(true);
  thread.start();
  return thread;
}

var stuck = start(serve, "stuck");
var stack = stacks.take();
while (stuck.getState() != java.lang.Thread.State.TIMED_WAITING) java.lang.Thread.sleep(5);
start(spin, "running");
java.lang.System.out.println(stack);
while (java.lang.System["in"].read() >= 0) java.lang.System.out.println(throughTheApi(stuck));
