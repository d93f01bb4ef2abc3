package oracle

import org.codehaus.groovy.runtime.StackTraceUtils

/** Each function states its name, which is model-labelled. Files and lines come from Groovy. */
class Oracle {
    private static List<String> trail = []

    static void at(String function) {
        trail.add(0, function)
    }

    /** Prints the functions that were entered since the last probe, and then Groovy's own trace. */
    static int probe(String name) {
        def frames = StackTraceUtils.sanitize(new IllegalStateException(name)).stackTrace
        println "STATED\t${trail.join('\t')}"
        println "GROOVY\t${frames.collect { "$it.fileName:$it.lineNumber" }.join('\t')}"
        trail.clear()
        1
    }
}
