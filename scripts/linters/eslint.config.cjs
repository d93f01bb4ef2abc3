const js = require("@eslint/js");

const readonly = (...names) => Object.fromEntries(names.map((name) => [name, "readonly"]));

module.exports = [
  js.configs.recommended,
  { files: ["**/*.js"], languageOptions: { sourceType: "script" } },
  {
    files: ["host/formats/src/flame/*", "tests/programs/report/*"],
    languageOptions: { globals: readonly("document", "window") },
  },
  {
    // From GraalJS, and one that oracle.js sets on globalThis.
    files: ["plugins/truffle/tests/programs/*"],
    languageOptions: { globals: readonly("Java", "load", "print", "Scripts") },
  },
  {
    // The functions of oracle.js, which runs first.
    files: ["plugins/truffle/tests/programs/*"],
    ignores: ["**/oracle.js"],
    languageOptions: { globals: readonly("attempt", "mark", "report") },
  },
];
