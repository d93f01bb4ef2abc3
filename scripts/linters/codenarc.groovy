ruleset {
    ruleset('rulesets/basic.xml') {
        // Classes and methods are there for their frames, and for the ones that they inherit.
        exclude 'EmptyClass'
        exclude 'EmptyMethod'
        // It runs a static initialiser on purpose.
        exclude 'ClassForName'
    }
    ruleset('rulesets/exceptions.xml') {
        // The programs report whatever is thrown.
        exclude 'CatchThrowable'
    }
    ruleset('rulesets/imports.xml') {
        // Layout only, and tests depend on line numbers.
        exclude 'MisorderedStaticImports'
        exclude 'NoWildcardImports'
    }
    ruleset('rulesets/unused.xml') {
        // Signatures and constructors are under test, whatever becomes of the values.
        exclude 'UnusedMethodParameter'
        exclude 'UnusedPrivateMethodParameter'
        exclude 'UnusedObject'
    }
}
