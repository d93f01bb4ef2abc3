package shop

import kotlin.coroutines.*
import kotlinx.coroutines.*
import kotlinx.coroutines.flow.*
import kotlinx.coroutines.sync.*
import shop.tools.*

suspend fun fetch(): Int {
    yield()
    return probe() // @fetch
}

suspend fun load(): Int {
    yield()
    return fetch() + 1 // @load
}

suspend inline fun retried(block: () -> Int): Int {
    yield()
    val result = block() // @retried
    yield()
    return result
}

suspend fun inlined(): Int {
    retried { 0 }
    return retried { // @inlined
        yield()
        measured { // @inlined1
            yield()
            fetch() // @inlined2
        }
    }
}

suspend fun inlinedAndResumed(): Int {
    return retried { // @inlinedAndResumed
        yield()
        yield()
        probe() // @resumed
    }
}

suspend fun descend(depth: Int): Int {
    if (depth == 0) return fetch() + 1 // @bottom
    return descend(depth - 1) + 1 // @descend
}

suspend fun switching(): Int {
    val result = withContext(Dispatchers.IO) { // @switching
        fetch() + 1 // @switched
    }
    return result + 1
}

suspend fun inPlace(): Int {
    val result = withContext(Dispatchers.Unconfined) { // @inPlace
        probe() // @unconfined
    }
    return result + 1
}

suspend fun queued(): Int {
    val result = withContext(Dispatchers.Unconfined) { // @queued
        // With another coroutine in the queue, `yield` does suspend.
        launch {}
        fetch() + 1 // @requeued
    }
    return result + 1
}

suspend fun scoped(): Int {
    val result = coroutineScope { // @scoped
        withTimeout(60_000) { // @timeout
            fetch() + 1 // @timed
        } + 1
    }
    return result + 1
}

suspend fun locked(mutex: Mutex): Int {
    return mutex.withLock { // @locked
        fetch() // @held
    }
}

open class Store {
    open suspend fun stock(fee: Money, limit: Int = 1): Int {
        return fetch() + limit // @stock
    }
}

suspend fun flowing() {
    val numbers = flow {
        emit(1) // @emit
        yield()
    }
    numbers
        .map {
            fetch() + it // @stage
        }
        .collect {} // @flowing
    yield()
}

fun generating(): Int {
    val numbers = sequence {
        yield(0)
        yield(probe()) // @generated
    }
    return numbers.last() // @generating
}

private var parked: Continuation<Unit>? = null

suspend fun parking(): Int {
    suspendCoroutine { parked = it }
    return probe() // @parking
}

fun byHand() {
    suspend {
        parking() + 1 // @started
    }.startCoroutine(Continuation(EmptyCoroutineContext) { it.getOrThrow() })
    parked!!.resume(Unit) // @byHand
}

interface Shelf {
    suspend fun count(): Int {
        return fetch() + 1 // @count
    }
}

suspend fun children(): Int = coroutineScope {
    async {
        fetch() + 1 // @child
    }.await()
}

suspend fun privately(): Int {
    suspend fun step() = fetch() + 1 // @step
    return step() + 1 // @privately
}

suspend fun throwing() {
    try {
        withContext(Dispatchers.Default) { // @throwing
            probe() // @thrown
            throw lastProbe
        }
    } catch (_: IllegalStateException) {}
}

fun cancelling() = runBlocking {
    launch { awaitCancellation() }.also { yield() }.cancel()
    flowOf(1, 2).take(1).collect {}
}

fun blocking(stack: String, block: suspend () -> Unit) = expect(stack) {
    runBlocking { block() }
}

fun coroutines() {
    val inlined = "~inlined.<lambda>@inlined2 ~tools.measured@measured ~inlined.<lambda>@inlined1"
    blocking("fetch@ ~load@") { load() }
    blocking("fetch@ $inlined ~retried@ ~inlined@") { inlined() }
    blocking("inlinedAndResumed.<lambda>@resumed retried@ inlinedAndResumed@") {
        inlinedAndResumed()
    }
    blocking("fetch@ ~descend@bottom ~descend@ ~descend@") { descend(2) }
    blocking("fetch@ ~switching.<lambda>@switched ~switching@") { switching() }
    blocking("inPlace.<lambda>@unconfined * inPlace@") { inPlace() }
    blocking("fetch@ ~queued.<lambda>@requeued * queued@") { queued() }
    blocking("fetch@ ~scoped.<lambda>@timed ~scoped.<lambda>@timeout ~scoped@") { scoped() }
    blocking("fetch@ ~locked.<lambda>@held ~kotlinx.coroutines.sync.withLock ~locked@") {
        locked(Mutex())
    }
    blocking("fetch@ ~Store.stock@stock") { Store().stock(Money(1)) }
    blocking("fetch@ ~Shelf.count@count") { object : Shelf {}.count() }
    blocking("fetch@ ~privately.step@step ~privately@") { privately() }
    blocking("fetch@ ~children.<lambda>@child *") { children() }
    blocking("fetch@ ~flowing.<lambda>@stage * ~flowing.<lambda>@emit * ~flowing@") { flowing() }
    blocking("throwing.<lambda>@thrown ~throwing@") { throwing() }
    expect("generating.<lambda>@generated * generating@") { generating() }
    expect("parking@ ~byHand.<lambda>@started byHand@") { byHand() }
    cancelling()
}
