// Times out in suspended code, and then fails with a variable in reach.
import kotlinx.coroutines.TimeoutCancellationException
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeout

private const val MILLIS = 500L

suspend fun await(): Int {
    awaitCancellation()
}

suspend fun limited(): Int = withTimeout(MILLIS) { await() + 1 } + 1

fun refuse(names: List<String>) {
    val count = names.size
    names.forEach { name -> throw UnsupportedOperationException("$name of $count") }
}

fun main() {
    try {
        runBlocking { println(limited()) }
    } catch (expected: TimeoutCancellationException) {
        refuse(listOfNotNull(expected.javaClass.simpleName.take(1)))
    }
}
