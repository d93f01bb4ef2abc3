/** Cheap stacks that show each language's own frames. Start at {@link stackglot.Stacks}. */
module stackglot {
    exports stackglot;
}
