/* global Host, java */ /* eslint no-unused-vars: 0 */
function price(text) {
  return java.lang.Integer.parseInt(text);
}

function checkout(items) {
  items.forEach(function (item) {
    Host.relay(function ring() { price(item); });
  });
}

try { checkout(["free"]); } catch (expected) { /* It is recorded. */ }
