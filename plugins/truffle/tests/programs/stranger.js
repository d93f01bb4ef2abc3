function inside() {
  Java.type('Scripts').note('strange');
}

for (let round = 0; round < 2; round++) {
  Java.type('Stranger').call(inside);
}
