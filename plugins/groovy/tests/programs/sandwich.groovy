package shop

import groovy.transform.Memoized

trait Weighed {
    @Memoized
    int grams(String label) { Integer.parseInt(label) }
}

class Cart implements Weighed {
    def plus(List<String> labels) {
        Collections.min(labels, { a, b -> grams(a) <=> grams(b) } as Comparator)
    }
}

try {
    new Cart() + ['1', 'heavy']
} catch (NumberFormatException ignored) {
}
