// Spends 60, 30 and 10 percent of its time in three functions.

/* global Packages */

function step(state) {
  return (state * 31 + 7) % 1009;
}

function spin(units) {
  var state = 1;
  for (var index = 0; index < units; index++) {
    state = step(state);
  }
  return state;
}

function sixty(units) {
  spin(6 * units);
}

function thirty(units) {
  spin(3 * units);
}

function ten(units) {
  spin(units);
}

function rounds(pace) {
  for (var units = pace.next(); units > 0; units = pace.next()) {
    sixty(units);
    thirty(units);
    ten(units);
  }
}

function steady() {
  rounds(Packages.Pace.steady());
}

function bursts() {
  rounds(Packages.Pace.bursts());
}

steady();
bursts();
