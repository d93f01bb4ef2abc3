// Inline functions for the other files.
package shop.tools

import shop.probe

inline fun checked(amount: Int): Int {
    return amount + probe() // @checked
}

inline fun doubleChecked(amount: Int): Int {
    val doubled = amount * 2
    return checked(doubled) // @doubleChecked
}

inline fun <T> measured(block: () -> T): T {
    val start = System.nanoTime()
    val result = block() // @measured
    check(System.nanoTime() >= start)
    return result
}

inline fun <T> traced(block: () -> T): T {
    return measured { // @traced
        block() // @tracedBlock
    }
}

inline fun <T> guarded(block: () -> T): T {
    try {
        return block()
    } finally {
        probe() // @guarded
    }
}

inline fun twice(block: (Int) -> Unit) {
    block(1)
    block(2) // @twice
}

inline fun deferred(crossinline block: () -> Int) = object : Runnable {
    override fun run() {
        block() // @deferred
    }
}

inline fun postponed(crossinline block: () -> Int) = {
    block() // @postponed
}

inline fun padded(width: Int = 8): Int {
    return width + probe() // @padded
}

inline fun framed(): Int {
    return padded() // @framed
}

inline fun orElse(fallback: () -> Int = { probe() }): Int { // @fallback
    return fallback() // @orElse
}

class Scale {
    inline val tare: Int
        get() = probe() // @tare

    internal inline fun <reified T> weigh(): Int {
        return T::class.java.name.length + probe() // @weigh
    }
}
