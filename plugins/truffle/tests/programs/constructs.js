// Each `Scripts.note(mark(...))` makes a JavaScript error and a Java exception on one line.
function here(label) {
  Scripts.note(mark(label));
}

Scripts.note(mark('top level'));

function outer() {
  const named = function inner() {
    (() => here('closures'))();
  };
  const inferred = () => named();
  (function () {
    inferred();
  })();
}
outer();

const shop = {
  method() { here('method'); },
  property: function () { here('property'); },
  get total() { return here('getter'); },
  set total(value) { here(value); },
  toString() { here('conversion'); return ''; },
  [Symbol.iterator]() { here('symbol'); return [].values(); },
  'größe'() { this.价格(); },
  价格() { here('unicode 😀'); },
};
shop.assigned = function () { here('assigned'); };
shop.method();
shop.property();
shop.total = shop.total ?? 'setter';
shop.text = `${shop}`;
shop.items = [...shop];
shop.größe();
shop.assigned();
shop?.method?.();
shop['meth' + 'od']();

class Base {
  field = here('field');
  static shared = here('static field');
  static {
    here('static block');
  }

  constructor() {
    here('base constructor');
  }

  pay() {
    this.#charge();
  }

  #charge() {
    here('private');
  }

  static make() {
    return new this();
  }
}
class Middle extends Base {}
class Derived extends Middle {
  constructor() {
    const unused = 1;
    super(unused);
    here('after super');
  }

  pay() {
    const unused = 1;
    super.pay(unused);
  }
}
Derived.make().pay();
Reflect.construct(Derived, []);

function Old() {
  here('function as constructor');
}
Old.prototype.pay = function () { here('prototype method'); };
new Old().pay();

function* count() {
  here('generator start');
  try {
    yield 1;
    here('generator resumed');
    yield* delegate();
  } finally {
    here('generator closed');
  }
}
function* delegate() {
  here('delegated');
  yield 2;
}
function consume() {
  const counter = count();
  counter.next();
  counter.next();
  counter.next();
  counter.return();
  for (const number of count()) {
    if (number === 2) break;
  }
}
consume();

async function fetchPrice() {
  here('before await');
  await null;
  here('after await');
}
async function* stream() {
  yield await fetchPrice();
  here('async generator');
}
(async () => {
  for await (const price of stream()) {
    Scripts.note(mark(`for await ${price}`));
  }
})();
new Promise((resolve) => {
  resolve(here('executor'));
})
  .then(function settled() { here('then'); })
  .finally(() => here('finally'));

function chains() {
  [3, 1]
    .map((number) => number + 1)
    .filter(() => !here('chained'))
    .sort(() => here('comparator') ?? 0)
    .forEach(
      Math.abs,
    );
  Scripts
    .note(mark('chained Java call'));
  'a'.replace(/a/, () => here('replacer'));
  JSON.stringify({ toJSON() { here('toJSON'); } });
  new Map([[1, 2]]).forEach(() => here('map'));
  Array.from([1].values().map(() => here('iterator helper')));
}
chains();

function indirect() {
  here.call(null, 'call');
  here.apply(null, ['apply']);
  here.bind(null, 'bound')();
  Reflect.apply(here, null, ['reflected']);
  here(...['spread']);
  ((parts) => here(parts[0]))`tagged`;
  const traps = {
    get() { here('get trap'); },
    apply() { here('apply trap'); },
  };
  const proxy = new Proxy(here, traps);
  proxy(proxy.anything);
}
indirect();

function defaults(
  first = here('default'),
  { second = here('destructured') } = {},
) {
  switch (first) {
    case 1:
    case here('case'):
      break;
  }
  return second;
}
defaults();

function evaluate() {
  eval('1;\nfunction made() {\n  here("eval");\n}\nmade();');
  (0, eval)('here("indirect eval")');
  new Function('label', '1;\nhere(label);')('Function');
  load({ name: 'windows.js', script: '1;\r\n"😀";\r\n\rhere("line endings");' });
}
evaluate();

function callBack() {
  Scripts.relay(() => {
    Scripts.relay(function again() {
      here('called back twice');
    });
  });
  const Task = Java.extend(Java.type('java.lang.Runnable'));
  Scripts.relay(new Task({ run() { here('adapter'); } }));
  Java.type('java.util.List').of(1).forEach(() => here('from the JDK'));
}
callBack();

// One call site that has seen too many functions to remember them.
for (let index = 0; index < 12; index++) {
  new Function(`here('megamorphic ${index}')`)();
}

function recurse(depth) {
  return depth === 0 ? here('deep') : recurse(depth - 1);
}
recurse(150);
