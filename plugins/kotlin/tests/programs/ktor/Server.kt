// A Ktor server with its own client. usage: ServerKt split SECONDS | fail | pause
package web

import io.ktor.server.application.Application
import io.ktor.server.application.ApplicationCallPipeline
import io.ktor.server.application.call
import io.ktor.server.cio.CIO
import io.ktor.server.engine.embeddedServer
import io.ktor.server.response.respondText
import io.ktor.server.routing.get
import io.ktor.server.routing.routing
import java.net.URI
import kotlin.coroutines.Continuation
import kotlin.coroutines.intrinsics.COROUTINE_SUSPENDED
import kotlin.coroutines.intrinsics.intercepted
import kotlin.coroutines.intrinsics.suspendCoroutineUninterceptedOrReturn
import kotlin.coroutines.jvm.internal.CoroutineStackFrame
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext

private const val UNITS = 200_000

fun spin(units: Int): Int {
    var state = 1
    repeat(units) { state = (state * 31 + 7) % 1009 }
    return state
}

// Only its suspended callers tell which route it works for.
suspend fun work(shares: Int): String {
    val state = withContext(Dispatchers.Default) { spin(shares * UNITS) }
    return state.toString()
}

suspend fun sixty() = work(6).trim()

suspend fun thirty() = work(3).trim()

suspend fun ten() = work(1).trim()

// Prints Kotlin's own chain of callers, by class and line.
fun printCallers(continuation: Continuation<Unit>) {
    val frames = generateSequence(continuation as CoroutineStackFrame) { it.callerFrame }
    val places = frames.mapNotNull { it.getStackTraceElement() }.drop(1).filter { it.fileName == "Server.kt" }
    println(places.joinToString("\t", "callers\t") { "${it.lineNumber}" })
}

suspend fun load(): String {
    suspendOnce()
    suspendCoroutineUninterceptedOrReturn(::printCallers)
    return IllegalStateException("no stock").toString()
}

suspend fun pause(): String {
    suspendOnce()
    println("paused")
    return readln()
}

fun Application.shop() {
    intercept(ApplicationCallPipeline.Monitoring) {
        proceed()
        call.attributes.allKeys
    }
    // It ends after it has suspended, so that the pipeline goes on by itself.
    intercept(ApplicationCallPipeline.Plugins) { suspendOnce() }
    routing {
        get("/sixty") { call.respondText(sixty()) }
        get("/thirty") { call.respondText(thirty()) }
        get("/ten") { call.respondText(ten()) }
        get("/fail") { call.respondText(load()) }
        get("/early") { call.respondText(IllegalStateException("no stock").toString()) }
        get("/pause") { call.respondText(pause()) }
        get("/deep") { call.respondText(descend(TOO_DEEP)) }
    }
}

// `delay` does not suspend if its timer wins a race.
suspend fun suspendOnce(): Unit = suspendCoroutineUninterceptedOrReturn {
    java.util.concurrent.ForkJoinPool.commonPool().execute { it.intercepted().resumeWith(Result.success(Unit)) }
    COROUTINE_SUSPENDED
}

private const val TOO_DEEP = 1100

suspend fun descend(depth: Int): String {
    if (depth % 100 == 0) suspendOnce()
    return if (depth == 0) IllegalStateException("no stock").toString() else descend(depth - 1).trim()
}

fun main(arguments: Array<String>) {
    val server = embeddedServer(CIO, port = 0, host = "127.0.0.1") { shop() }.start()
    val port = runBlocking { server.resolvedConnectors().single().port }
    fun ask(route: String) = URI("http://127.0.0.1:$port/$route").toURL().readText()
    if (arguments[0] == "split") {
        val end = System.nanoTime() + arguments[1].toLong() * 1_000_000_000
        while (System.nanoTime() < end) listOf("sixty", "thirty", "ten").forEach(::ask)
    } else {
        arguments.forEach(::ask)
    }
    server.stop(0, 0)
}
