package shop.repeat

fun fail(times: Int) {
    for (turn in 1..times) IllegalStateException("again")
}

fun main(arguments: Array<String>) = fail(arguments[0].toInt())
