class SoldOut extends RangeError {}

function round(Scripts) {
  Scripts.note('first');
  Scripts.note('second');
  new SoldOut('first');
  new SoldOut('second');
  try { Scripts.first.name; } catch { /* Only the capture matters. */ }
  try { Scripts.second.name; } catch { /* Likewise. */ }
}

for (let count = 0; count < 3; count++) {
  round(Java.type('Scripts'));
}
