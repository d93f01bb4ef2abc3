"""Python calls Clojure, which calls Python."""
from clojure.java.api import Clojure
from java.lang import Runnable


class Job(Runnable):
    def run(self):
        raise ArithmeticError("two languages")


relay = Clojure.var("clojure.core", "load-string").invoke("(defn relay [^Runnable job] (.run job))")
try:
    relay.invoke(Job())
except ArithmeticError:
    pass
