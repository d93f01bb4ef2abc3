// Fails in many ways, and prints each exception's class, message and causes as Kotlin gives them.
@file:Suppress("TooGenericExceptionCaught", "InvalidRange", "CastNullableToNonNullableType")

lateinit var late: String

val ways = listOf<() -> Any?>(
    { 1 / "".length },
    { "1,5".toInt() },
    { "x".toDouble() },
    { "x".toBigDecimal() },
    { "yes".toBooleanStrict() },
    { "1".toInt(99) },
    { 'x'.digitToInt() },
    { "abc"[7] },
    { "abc".repeat(-1) },
    { "".first() },
    { listOf(1)[5] },
    { emptyList<Int>().first() },
    { emptyList<Int>()[0] },
    { listOf(1, 2).single() },
    { emptyList<Int>().max() },
    { emptyList<Int>().reduce(Int::plus) },
    { listOf(1).take(-1) },
    { listOf(1).chunked(0) },
    { mapOf(1 to 2).getValue(3) },
    { ArrayDeque<Int>().removeFirst() },
    { sequenceOf(1).elementAt(4) },
    { 1..5 step 0 },
    { 5.coerceIn(3, 1) },
    { System.getProperty("absent")!! },
    { ("a" as Any) as Int },
    { System.getProperty("absent") as String },
    { require("".isNotEmpty()) { "no name" } },
    { check("".isNotEmpty()) },
    { error("broken") },
    { TODO("later") },
    { late.length },
    { Regex("(") },
    { kotlin.time.Duration.parse("soon") },
    { java.io.File("no-such.csv").readText() },
    { java.io.File("no-such.csv").copyTo(java.io.File("b")) },
)

fun main() = ways.forEach { way ->
    try {
        way()
    } catch (thrown: Throwable) {
        generateSequence(thrown) { it.cause }.forEach { print("${it.javaClass.name}\u001f${it.message ?: "-"}\u001f") }
        print("\u001e")
    }
}
