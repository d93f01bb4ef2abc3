// Kotlin has no backtrace that shows inline or suspended calls, so these programs state their own
// stacks. The statements are model-labelled.
//
// A stack is a list of words, innermost first, that ends inside the block given to `expect`:
//
//     pay@tag                  `shop.pay`, at the one line of these files that ends in `// @tag`
//     pay@                     short for `pay@pay`
//     kotlin.collections.map   a function of a library, at any line
//     *                        any frames of libraries, which differ between their versions
//     ~pay@                    a suspended caller
package shop

@Volatile private var stated = ""

lateinit var lastProbe: Exception

fun expect(stack: String, block: () -> Unit) {
    stated = stack
    println("EXPECT $stack")
    block()
}

fun probe(): Int {
    lastProbe = IllegalStateException(stated)
    return 1
}

fun main() {
    names()
    inlining()
    coroutines()
    generated()
}
