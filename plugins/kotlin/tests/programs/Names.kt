package shop

import java.util.concurrent.Callable

@JvmInline
value class Money(val cents: Int) : Comparable<Money> {
    init {
        if (cents < 0) probe() // @negative
    }

    operator fun unaryMinus() = Money(-cents) // @minus

    override fun compareTo(other: Money) = probe() // @compare
}

interface Priced {
    fun price(): Int = probe() // @price

    fun discount(percent: Int = 5): Int
}

open class Item : Priced {
    override fun discount(percent: Int) = probe() // @discount
}

class Gift(item: Item) : Priced by item

class Basket(val size: Int = 0) {
    constructor(name: String) : this(name.length) // @secondary

    init {
        if (size == 3) probe() // @init
    }

    val total: Int
        get() = probe() // @total

    val weight by lazy { // @by
        probe() // @weight
    }

    val onChange = {
        probe() // @onChange
    }

    internal fun audit(fee: Money): Int {
        fun check(): Int {
            return probe() + fee.cents // @check
        }
        return check() // @audit
    }

    fun `is-missing`() = probe() // @missing

    fun `pay-later`() = call { probe() } // @later

    private fun secret() = probe() // @secret

    inner class Clerk {
        fun peek() = secret() // @peek
    }

    @JvmOverloads
    fun ship(days: Int = probe(), fast: Boolean = false): Int { // @days
        return if (fast) probe() else days // @ship
    }

    companion object {
        @JvmStatic fun empty() = probe() // @empty
    }
}

enum class Size {
    SMALL {
        override fun fits() = probe() // @fits
    };

    abstract fun fits(): Int
}

object Registry {
    val first = probe() // @Registry
}

fun call(block: () -> Int) = block() // @call

fun String.shout() = probe() // @shout

fun nested(): Int {
    val outer = {
        call { // @outer
            probe() // @inner
        }
    }
    return outer() // @nested
}

fun anonymous(): Int {
    val task = object : Callable<Int> {
        override fun call() = probe() // @task
    }
    return (task as Callable<*>).call() as Int // @anonymous
}

fun localClass(): Int {
    class Note {
        fun read() = probe() // @read
    }
    return Note().read() // @localClass
}

fun adapted(order: (Int, Int) -> Int) = java.util.Collections.min(listOf(1, 2), order) // @adapted

fun countdown(n: Int): Int = if (n == 0) probe() else countdown(n - 1) // @countdown

fun names() {
    expect("Money.<init>@negative Money.unaryMinus@minus") { -Money(1) }
    expect("Money.compareTo@compare") { (Money(1) as Comparable<Money>).compareTo(Money(2)) }
    expect("Priced.price@price") { Item().price() }
    expect("Item.discount@discount") { Item().discount() }
    expect("Item.discount@discount") { Gift(Item()).discount(1) }
    expect("Basket.<init>@init Basket.<init>@secondary") { Basket("ham") }
    expect("Basket.getTotal@total") { Basket().total }
    expect("Basket.onChange.<lambda>@onChange") { Basket().onChange() }
    expect("Basket.audit.check@check Basket.audit@audit") { Basket().audit(Money(1)) }
    expect("Basket.is-missing@missing") { Basket().`is-missing`() }
    expect("Basket.pay-later.<lambda>@later call@ Basket.pay-later@later") {
        Basket().`pay-later`()
    }
    expect("Basket.secret@secret Basket.Clerk.peek@peek") { Basket().Clerk().peek() }
    expect("Basket.ship@days") { Basket().ship() }
    expect("Basket.ship@ship") { Basket().ship(1, fast = true) }
    expect("Basket.ship@days") { Basket::class.java.getMethod("ship").invoke(Basket()) }
    expect("Basket.Companion.empty@empty") { Basket::class.java.getMethod("empty").invoke(null) }
    expect("Size.SMALL.fits@fits") { Size.SMALL.fits() }
    expect("Registry.<clinit>@Registry") { Registry.first }
    expect("shout@ call@") { call("hey"::shout) }
    expect("nested.<lambda>@inner call@ nested.<lambda>@outer nested@") { nested() }
    expect("anonymous.<object>.call@task anonymous@") { anonymous() }
    expect("localClass.Note.read@read localClass@") { localClass() }
    expect("countdown@ countdown@ countdown@") { countdown(2) }
    expect("names.<lambda>@order java.util.Collections.min adapted@") {
        adapted { _, _ -> probe() } // @order
    }
    expect("Basket.weight.<lambda>@weight * Basket.getWeight@by") { Basket().weight }
}
