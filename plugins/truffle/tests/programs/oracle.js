// Prints what GraalJS itself says of each error.
/* exported mark, attempt */
globalThis.Scripts = Java.type('Scripts');
Error.stackTraceLimit = 2000;

function report(error) {
  const stack = error.stack.split('\n').filter((line) => line.startsWith('    at '));
  print(['JS', error.constructor.name, error.message.split('\n')[0], ...stack].join('\t'));
}

// Whatever else is made with this label, on the caller's line, has this stack without its top.
function mark(label) {
  report(new Error(label));
  return label;
}

function attempt(action) {
  try {
    action();
  } catch (error) {
    report(error);
  }
}
