// Prints the frame, name and value of some variables, for the tests to compare with the record.
def price(String item, int count) {
    long total = count * 100L
    new IllegalStateException('probe')
    println "0 item \"$item\"\n0 count $count\n0 total $total"
}

def buy = { String wanted ->
    price(wanted.toUpperCase(), 3)
    println "1 wanted \"$wanted\""
}
buy('tea')
