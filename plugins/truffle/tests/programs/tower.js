// Gives a function that calls `price` through two of its own.

(function wrap(price) {
  function scan(count, label) {
    const half = count / 2;
    let missing;
    const later = () => [label, missing];
    return price(count) + half + later().length;
  }
  return function ring(count) {
    return scan(count, "box");
  };
});
