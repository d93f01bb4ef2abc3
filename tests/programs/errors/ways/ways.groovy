// Runs each line of a file, and prints its exception's class, message and causes as Groovy gives them.
def ways = new GroovyShell().evaluate('[' + new File(args[0]).readLines().collect { "{ -> $it }" }.join(',\n') + ']')
ways.each { way ->
    try {
        way()
    } catch (Exception | AssertionError thrown) { // codenarc-disable-line CatchException
        for (Throwable link = thrown; link != null; link = link.cause) {
            print "${link.class.name}\u001f${link.message == null ? '-' : link.message}\u001f"
        }
        print '\u001e'
    }
}
