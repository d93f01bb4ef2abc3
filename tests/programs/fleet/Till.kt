package shop

private inline fun <T> audited(work: () -> T): T = work()

private fun charge(amount: String): Int = audited {
    try {
        amount.toInt()
    } catch (failure: NumberFormatException) {
        throw IllegalStateException("bad amount", failure)
    }
}

/** Logs one bug as many times as its argument says, and then waits for its input to end. */
@Suppress("PrintStackTrace")
fun main(arguments: Array<String>) {
    for (order in 1..arguments[0].toInt()) {
        try {
            charge("$order euros")
        } catch (failure: IllegalStateException) {
            failure.printStackTrace()
        }
    }
    println("done")
    readlnOrNull()
}
