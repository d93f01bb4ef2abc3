export function pay(label) {
  Scripts.note(mark(label));
}

pay('while importing');
