package shop.cart

import java.util.Collections
import kotlin.coroutines.*

inline fun <T> logged(block: () -> T): T {
    println("pricing")
    return block()
}

class Item(val price: String) : Comparable<Item> {
    override fun compareTo(other: Item) = logged {
        price.toInt() - other.price.toInt()
    }
}

lateinit var delivery: Continuation<List<Item>>

suspend fun cheapest(): Item {
    val items = suspendCoroutine { delivery = it }
    return Collections.min(items)
}

suspend fun checkout() {
    println(cheapest().price)
}

fun main() {
    ::checkout.startCoroutine(Continuation(EmptyCoroutineContext) {})
    delivery.resume(listOf(Item("12"), Item("free")))
}
