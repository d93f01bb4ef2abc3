// Errors that GraalJS has a stack for.
class ShopError extends RangeError {
  constructor(message) {
    super(message);
    this.name = 'Renamed';
  }
}
class SoldOut extends ShopError {}
class Traced extends Error {
  constructor(message) {
    super(message);
    Error.captureStackTrace(this, Traced);
  }
}
class Basket extends Array {
  constructor() {
    super();
    throw new SoldOut('in a derived constructor');
  }
}

function total(cart) {
  const tax = 2;
  return tax * cart.items.length;
}

attempt(() => total({}));
attempt(() => total(null));
attempt(function unknownName() {
  const known = 1;
  return known + globalThis.missing();
});
attempt(() => eval('1;\nnoSuchName'));
attempt(() => new Array(-1));
attempt(() => JSON.parse('{'));
attempt(() => new RegExp('('.trim()));
attempt(() => decodeURIComponent('%'));
attempt(function badSyntax() {
  const text = '\n\n\n1 +* 2';
  eval(text);
});
attempt(function nowhere() {
  const zero = 0n;
  return 1n / zero;
});
attempt(() => Java.type('no.such.Class'));
attempt(function plain() {
  throw new RangeError('x');
});
attempt(function withoutNew() {
  throw TypeError('called');
});
attempt(() => { throw new Error(); });
attempt(() => { throw new AggregateError([], 'several'); });
attempt(() => { throw new ShopError('subclass'); });
attempt(() => { throw new SoldOut('two levels'); });
attempt(() => { throw new Traced('traced'); });
attempt(() => new Basket());
attempt(function rethrown() {
  try {
    Scripts.relay(() => { throw new SoldOut('through Java'); });
  } catch (error) {
    error.seen = true;
    throw error;
  }
});
(async () => {
  try {
    await (async () => { throw new SoldOut('rejected'); })();
  } catch (error) {
    report(error);
  }
})();
