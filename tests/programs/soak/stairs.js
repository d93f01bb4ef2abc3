// Each call has a line of its own, so the source says which stacks are possible.
/* exported tour */

function tour(first, end) {
  var sum = 0;
  for (var path = first; path < end; path++) {
    sum += step0(path, path);
  }
  return sum;
}

// No call is in tail position, where the interpreter would drop its caller.
function step0(path, rest) {
  if (rest < 2) return 0 + summit(path);
  if (rest & 1) return 0 + step1(path, rest >> 1);
  return 0 + step3(path, rest >> 1);
}

function step1(path, rest) {
  if (rest < 2) return 0 + summit(path);
  if (rest & 1) return 1 + step2(path, rest >> 1);
  return 1 + step4(path, rest >> 1);
}

function step2(path, rest) {
  if (rest < 2) return 0 + summit(path);
  if (rest & 1) return 2 + step3(path, rest >> 1);
  return 2 + step0(path, rest >> 1);
}

function step3(path, rest) {
  if (rest < 2) return 0 + summit(path);
  if (rest & 1) return 3 + step4(path, rest >> 1);
  return 3 + step1(path, rest >> 1);
}

function step4(path, rest) {
  if (rest < 2) return 0 + summit(path);
  if (rest & 1) return 4 + step0(path, rest >> 1);
  return 4 + step2(path, rest >> 1);
}

function summit(path) {
  var litter = [];
  while (litter.length < 100) litter.push([path]);
  try {
    if (path % 16 === 0) throw new RangeError('slipped');
    return litter.length;
  } catch (e) {
    return e instanceof RangeError ? -1 : 0;
  }
}
