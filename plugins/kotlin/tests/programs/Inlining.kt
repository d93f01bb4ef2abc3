package shop

import shop.tools.*

private inline fun nearby() = probe() // @nearby

fun sameFile() = nearby() // @sameFile

fun otherFile() = doubleChecked(1) // @otherFile

fun longCall(): Int {
    return checked( // @longCall
        listOf(1, 2)
            .size
    )
}

fun inArgument(): Int {
    return measured(
        block = fun(): Int { return 0 }
    ) + maxOf(
        0,
        probe(), // @inArgument
    )
}

fun throughLayers(): Int {
    return traced { // @throughLayers
        val amount = measured { // @layer1
            checked(1) // @layer2
        }
        amount
    }
}

fun oneLine() = measured { measured { probe() } } // @oneLine

fun secondCall() {
    twice { turn -> // @secondCall
        if (turn == 2) probe() // @turn
    }
}

fun backToBack() {
    measured { 0 }
    measured { // @backToBack
        probe() // @second
    }
}

fun library(): List<Int> {
    return listOf(1)
        .filter { it > 0 }
        .map { // @library
            probe() // @mapped
        }
}

fun scopes(name: String?): Int? {
    return name?.let { // @scopes
        it.run { probe() } // @scope
    }
}

fun leaving(): Int {
    guarded { // @leaving
        return 0
    }
}

fun afterLeaving(early: Boolean): Int {
    try {
        measured { // @afterLeaving
            if (early) return 0
            probe() // @stayed
        }
    } finally {
        if (early) probe() // @left
    }
    return 1
}

fun caught(): Int {
    return measured { // @caught
        try {
            "".toInt()
        } catch (_: NumberFormatException) {
            probe() // @handler
        }
    }
}

fun crossing() {
    val task = deferred {
        probe() // @crossed
    }
    task.run() // @crossing
}

fun postponing(): Int {
    val task = postponed {
        probe() // @late
    }
    return task() // @postponing
}

fun realInInlined() = measured { // @realInInlined
    call { // @real
        probe() // @reallyCalled
    }
}

fun referring() = measured(::probe) // @referring

fun defaults() = padded() // @defaults

fun nestedDefaults() = framed() // @nestedDefaults

fun defaultLambda() = orElse() // @defaultLambda

fun members(scale: Scale, tare: Boolean) =
    if (tare) scale.tare else scale.weigh<String>() // @members

fun sorting() = listOf(1, 2).sortedBy { // @sorting
    if (it == 1) probe() else 0 // @key
}

fun inlining() {
    val measured = "tools.measured@measured"
    expect("nearby@ sameFile@") { sameFile() }
    expect("tools.checked@checked tools.doubleChecked@doubleChecked otherFile@") { otherFile() }
    expect("tools.checked@checked longCall@") { longCall() }
    expect("inArgument@") { inArgument() }
    expect(
        "tools.checked@checked throughLayers.<lambda>@layer2 $measured " +
            "throughLayers.<lambda>@layer1 tools.traced.<lambda>@tracedBlock $measured " +
            "tools.traced@traced throughLayers@"
    ) {
        throughLayers()
    }
    val lambda = "oneLine.<lambda>@oneLine"
    expect("$lambda $measured $lambda $measured oneLine@") { oneLine() }
    expect("secondCall.<lambda>@turn tools.twice@twice secondCall@") { secondCall() }
    expect("backToBack.<lambda>@second $measured backToBack@") { backToBack() }
    val map = "kotlin.collections.mapTo kotlin.collections.map"
    expect("library.<lambda>@mapped $map library@") { library() }
    expect("scopes.<lambda>@scope scopes.<lambda>@scope scopes@") { scopes("") }
    expect("tools.guarded@guarded leaving@") { leaving() }
    expect("afterLeaving.<lambda>@stayed $measured afterLeaving@") { afterLeaving(false) }
    expect("afterLeaving@left") { afterLeaving(true) }
    expect("caught.<lambda>@handler $measured caught@") { caught() }
    expect("crossing.<lambda>@crossed tools.deferred.<object>.run@deferred crossing@") {
        crossing()
    }
    expect("postponing.<lambda>@late tools.postponed.<lambda>@postponed postponing@") {
        postponing()
    }
    expect(
        "realInInlined.<lambda>@reallyCalled call@ realInInlined.<lambda>@real $measured " +
            "realInInlined@"
    ) {
        realInInlined()
    }
    expect("referring.<lambda>@referring $measured referring@") { referring() }
    expect("tools.padded@padded defaults@") { defaults() }
    expect("tools.padded@padded tools.framed@framed nestedDefaults@") { nestedDefaults() }
    expect("tools.orElse.<lambda>@fallback tools.orElse@orElse defaultLambda@") { defaultLambda() }
    expect("tools.Scale.getTare@tare members@") { members(Scale(), true) }
    expect("tools.Scale.weigh@weigh members@") { members(Scale(), false) }
    val compare = "kotlin.comparisons.compareBy.<lambda>"
    expect("sorting.<lambda>@key $compare * kotlin.collections.sortedBy sorting@") { sorting() }
}
