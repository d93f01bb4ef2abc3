// Seeded random programs, in which each function calls a later one in some way.
(function () {
  const FUNCTIONS = 24;
  const DEFINITIONS = [
    (name, body) => `function ${name}() {\n${body}\n}`,
    (name, body) => `const ${name} = () => {\n${body}\n};`,
    (name, body) => `async function ${name}() {\n${body}\n}`,
    (name, body) => `function* ${name}Steps() {\n${body}\n}\nconst ${name} = () => ${name}Steps().next();`,
    (name, body) => `class ${name}Class {\nconstructor() {\n${body}\n}\n}\nconst ${name} = () => new ${name}Class();`,
    (name, body) => `const ${name}Object = {\nget value() {\n${body}\n}\n};\nconst ${name} = () => ${name}Object.value;`,
  ];
  const CALLS = [
    (name) => `${name}();`,
    (name) => `${name}\n.call(null);`,
    (name) => `${name}.bind(null)();`,
    (name) => `[1]\n.map(Math.abs)\n.forEach(() => ${name}());`,
    (name) => `Scripts.relay(${name});`,
    (name) => `eval('\\n${name}()');`,
    (name) => `try {\nMath.abs(1);\n} finally {\n${name}();\n}`,
    (name) => `for (const item of [1]) {\nMath.max(item,\n${name}());\n}`,
  ];

  function generate(seed) {
    let state = seed;
    const below = (limit) => {
      state = (state * 48271) % 2147483647;
      return state % limit;
    };
    const pick = (choices) => choices[below(choices.length)];
    const parts = [];
    for (let index = 0; index < FUNCTIONS; index++) {
      const lines = Array(below(3)).fill('');
      for (let calls = below(4) === 0 ? 2 : 1; calls > 0; calls--) {
        const callee = index + 1 + below(4);
        lines.push(callee < FUNCTIONS ? pick(CALLS)(`f${callee}`) : 'Scripts.note(mark(`graph ${++leaves}`));');
      }
      parts.push(pick(DEFINITIONS)(`f${index}`, lines.join('\n')));
    }
    return `(function () {\n${parts.join('\n')}\nf0();\n})();`;
  }

  globalThis.leaves = 0;
  for (let seed = 1; seed <= 12; seed++) {
    load({ name: `graph${seed}.js`, script: generate(seed * 7919) });
  }
})();
