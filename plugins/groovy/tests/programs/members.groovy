package shop

import groovy.transform.*
import java.util.function.Function
import java.util.function.Supplier

import static oracle.Oracle.*

class Basket {
    def plus(other) { at 'shop.Basket.plus'; this[other] }
    def getAt(int index) { at 'shop.Basket.getAt'; size = index }
    void setSize(int n) { at 'shop.Basket.setSize'; 'is it empty?'() }
    def 'is it empty?'() { at 'shop.Basket.is it empty?'; top_up2() }
    private top_up2(amount = 1, String... notes) { at 'shop.Basket.top_up2'; [1].each {
        at 'shop.Basket.top_up2.<closure>'; unknown(1)
    } }
    def methodMissing(String name, arguments) { at 'shop.Basket.methodMissing'; colour }
    def propertyMissing(String name) { at 'shop.Basket.propertyMissing'; probe 'operators' }
}

trait Audited {
    def audit(note = '') { at 'shop.Audited.audit'; 1.times {
        at 'shop.Audited.audit.<closure>'; secret()
    } }
    private secret() { at 'shop.Audited.secret'; stamp() }
    static stamp() { at 'shop.Audited.stamp'; probe 'traits' }
}

trait Signed extends Audited {
    def audit(note) { at 'shop.Signed.audit'; Audited.super.audit(note) }
}

trait Stocked {
    int stock = { at 'shop.Stocked.<closure>'; probe 'field of a trait' }.tap { at 'shop.Stocked.<init>' }.call()
}

class Ledger implements Signed {}

class Shelf implements Stocked {}

interface Greeter {
    default greet() { at 'shop.Greeter.greet'; probe 'default method' }
}

class Clerk implements Greeter {}

class Door {
    Door(int width) { at 'shop.Door.<init>'; close() }
    def close() { at 'shop.Door.close'; probe 'super' }
}

class Gate extends Door {
    Gate() { super(at('shop.Gate.<init>') ?: 1) }
    def close() { at 'shop.Gate.close'; super.close() }
}

class Settings {
    static { at 'shop.Settings.<clinit>'; 1.times {
        at 'shop.Settings.<closure>'; new Settings()
    } }
    Settings() { at 'shop.Settings.<init>'; 1.times {
        at 'shop.Settings.<closure>'; onChange()
    } }
    def onChange = { at 'shop.Settings.<closure>'; probe 'initialisers' }
}

class Journal {
    private secret() { at 'shop.Journal.secret'; probe 'inner classes' }
    class Page {
        def read() { at 'shop.Journal.Page.read'; new Runnable() {
            void run() { at 'shop.Journal.Page.<anonymous>.run'; 1.times {
                at 'shop.Journal.Page.<anonymous>.run.<closure>'; Level.HIGH.check(Journal.this)
            } }
        }.run() }
    }
    def open() { at 'shop.Journal.open'; new Page().read() }
}

enum Level {
    HIGH { def check(journal) { at 'shop.Level.<anonymous>.check'; journal.secret() } }
    def check(journal) {}
}

class Bank {
    @Memoized
    def balance(int account, String[] tags, List<String> notes, Map.Entry entry, other) {
        at 'shop.Bank.balance'; [1].sum {
            at 'shop.Bank.<closure>'; audit(2)
        }
    }
    @Memoized(maxCacheSize = 2)
    static audit(int n) { at 'shop.Bank.audit'; n == 1 ? new Bank().rate() : audit(n - 1) }
    @Memoized
    def rate(Number base = null) { at 'shop.Bank.rate'; locked() }
    @Synchronized
    def locked() { at 'shop.Bank.locked'; reading() }
    @WithReadLock
    def reading() { at 'shop.Bank.reading'; loop(3) }
    @TailRecursive
    def loop(int n) {
        if (n > 0) return loop(n - 1)
        at 'shop.Bank.loop'; at 'shop.Teller.count'; new Teller().count()
    }
}

class Drawer {
    def count() { at 'shop.Drawer.count'; probe 'transforms' }
}

class Teller {
    @Delegate Drawer drawer = new Drawer()
}

@CompileStatic
class Fast implements Comparable<Fast> {
    int start() { at 'shop.Fast.start'; ((Comparable) this).compareTo(this) }
    int compareTo(Fast other) { at 'shop.Fast.compareTo'; [1].collect { int n ->
        at 'shop.Fast.compareTo.<closure>'; hidden(n)
    }.first() }
    private int hidden(int n) {
        Function<Integer, Integer> outer = (Integer m) -> {
            Supplier<Integer> inner = () -> { at 'shop.Fast.hidden.<lambda>.<lambda>'; stateless() + n }
            at 'shop.Fast.hidden.<lambda>'; inner.get()
        }
        at 'shop.Fast.hidden'; outer.apply(n)
    }
    static int stateless() {
        Supplier<Integer> plain = () -> { at 'shop.Fast.stateless.<lambda>'; references() }
        at 'shop.Fast.stateless'; plain.get()
    }
    static int references() { at 'shop.Fast.references'; Optional.of(1).map(Fast::make).get() }
    static int make(Integer n) { at 'shop.Fast.make'; Optional.of(n).map(Made::new).get().hashCode() }
}

class Made {
    Made(Integer n) { at 'shop.Made.<init>'; probe 'static' }
}

@Category(Integer)
class Units {
    def getGrams() { at 'shop.Units.getGrams'; probe 'category' }
}

record Point(int x, int y) {
    def norm() { at 'shop.Point.norm'; probe 'record' }
}

def target(a, b) { at 'shop.members.target'; probe 'closure forms' }
def countdown(n) { at 'shop.members.countdown'; n == 0 ? probe('recursion') : countdown(n - 1) }

def closures() {
    def pointer = this.&target.curry(1)
    def composed = { it } >> { at 'shop.members.closures.<closure>'; pointer(it) }
    at 'shop.members.closures'; 'a'.with {
        at 'shop.members.closures.<closure>'; [a: 1].each { key, value = 2 ->
            at 'shop.members.closures.<closure>.<closure>'; "${ ->
                at 'shop.members.closures.<closure>.<closure>.<closure>'; composed(1)
            }".toString()
        }
    }
}

def coerced() {
    def task = [run: { at 'shop.members.coerced.<closure>'; probe 'coercion' }] as TimerTask
    Runnable viaProxy = { at 'shop.members.coerced.<closure>'; task.run() }
    at 'shop.members.coerced'; viaProxy.run()
}

def adapted() {
    def nodes = { at 'shop.members.adapted.<closure>'; new NodeBuilder().cart {
        at 'shop.members.adapted.<closure>.<closure>'; probe 'adapters'
    } }
    def till = new Expando(ring: nodes)
    def order = new OrderBy({ if (it == 1) { at 'shop.members.adapted.<closure>'; till.ring() }; it })
    at 'shop.members.adapted'; [2, 1].sort { a, b ->
        at 'shop.members.adapted.<closure>'; order.compare(a, b)
    }
}

String.metaClass.shout = { -> at 'shop.members.run.<closure>'; probe 'metaclass' }

at 'shop.members.run'; new Basket() + 1
at 'shop.members.run'; new Ledger().audit('note')
at 'shop.members.run'; (new Object() as Audited).audit()
at 'shop.members.run'; new Shelf()
at 'shop.members.run'; new Clerk().greet()
at 'shop.members.run'; new Gate()
at 'shop.members.run'; Class.forName('shop.Settings', true, getClass().classLoader)
at 'shop.members.run'; new Journal().open()
at 'shop.members.run'; new Bank().balance(1, new String[0], [], null, 2)
at 'shop.members.run'; new Fast().start()
at 'shop.members.run'; use(Units) { at 'shop.members.run.<closure>'; 5.grams }
at 'shop.members.run'; new Point(1, 2).norm()
at 'shop.members.run'; countdown(2)
at 'shop.members.run'; closures()
at 'shop.members.run'; coerced()
at 'shop.members.run'; adapted()
at 'shop.members.run'; 'a'.shout()
Thread.start { at 'shop.members.run.<closure>'; probe 'thread' }.join()
