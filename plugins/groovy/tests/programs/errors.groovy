class Cart {
    final int size = 0
    def fail() { throw new IOException('closed') }
}

def attempt(Closure action) {
    try {
        action()
    } catch (Throwable error) {
        println "CAUGHT\t${error.class.name}\t${error.message.readLines().first()}"
    }
}

// The delegate answers, after look-ups that fail on the closure and its owner.
def build = { append('a'); length() }
build.delegate = new StringBuilder()
build()

attempt { new Cart().checkout(1) }
attempt { new Cart().colour }
attempt { undeclared }
attempt { undeclared(1) }
attempt { new Cart().size = 1 }
attempt { new Cart().invokeMethod('fail', null) }
attempt { assert new Cart().size == 1 }
