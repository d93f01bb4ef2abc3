// Thrown values that are no Error, and control flow that is not thrown at all.
function Legacy(message) {
  this.message = message;
  Error.captureStackTrace(this, Legacy);
}
Legacy.prototype = Object.create(TypeError.prototype);
for (const name of ['a', 'b', 'c', 'd', 'e']) {
  Legacy.prototype[name] = function other() {};
}
Legacy.prototype.constructor = Legacy;
Object.freeze(Legacy.prototype);

function Unnamed(message) {
  this.message = message;
}
Unnamed.prototype = Object.create(Legacy.prototype);

function ignore(action) {
  try {
    action();
  } catch {
    // Only the capture matters.
  }
}

ignore(() => { throw mark('text'); });
ignore(() => { throw new Legacy(mark('legacy')); });
ignore(() => { throw new Unnamed(mark('inherited constructor')); });
ignore(() => { throw { message: mark('literal') }; });
ignore(() => { throw 42; });
ignore(() => { throw undefined; });
ignore(() => { throw null; });
ignore(() => Scripts.fail(mark('from Java')));
ignore(() => Scripts.relay(() => Scripts.fail(mark('from Java, through Java'))));

function* jumps() {
  rows: for (const row of [1, 2]) {
    for (const column of [1, 2]) {
      if (row === column) continue rows;
      yield Scripts.nothing?.here;
      break rows;
    }
  }
  return Number('not a number');
}
Array.from(jumps());
(async () => {
  await (async () => { throw mark('rejection'); })();
})().catch(() => {});
