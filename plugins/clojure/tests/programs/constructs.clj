;; Every way that Clojure has of making a frame. Each probe has a label of its own.
(ns my-shop.constructs
  (:require [clojure.main :as main]
            [clojure.string :as str]
            [clojure.walk :as walk]))

(defn probe
  "Prints the label and then, for each JVM frame, its method and what Clojure calls it."
  [label]
  (let [trace (.getStackTrace (IllegalStateException. ^String label))
        fields (for [^StackTraceElement element trace]
                 (str (.getMethodName element) " " (main/stack-element-str element)))]
    (println (str/join "\t" (list* "CLOJURE" label fields)))
    0))

(probe "top level")

(defn ->basket!? [] (probe "punctuation"))
(defn <*+=> [] (->basket!?))
(defn größe' [] (<*+=>))
(größe')

(defn arities
  ([] (arities 1))
  ([a] (arities a 2 3))
  ([_ _ & _] (probe "arities")))
(apply arities [])

(defn primitive ^long [^long n]
  (if (zero? n) (long (probe "primitive")) (primitive (dec n))))
(mapv primitive [2])

(defn closures [x]
  (let [scale (fn ^double [^double y] (probe (str "primitive closure " x)) y)]
    (letfn [(even-step? [n] (if (zero? n) (probe "letfn") (odd-step? (dec n))))
            (odd-step? [n] (even-step? (dec n)))]
      (mapv scale [1.0])
      (even-step? 2)
      ((comp (partial (fn named-step [_ _] (probe "named fn")) 1) #(inc %)) 1))))
(closures 1)

(defprotocol Ledger
  (post! [this label]))

(defrecord Entry [amount]
  Ledger
  (post! [_ label] (run! (fn [_] (probe (str label " closure"))) [1]) (probe label))
  Comparable
  (compareTo [_ _] (probe "Java interface")))

(deftype Raw-Entry []
  Ledger
  (post! [_ label] (probe label))
  clojure.lang.IFn
  (invoke [_] (probe "type as function")))

(extend-protocol Ledger
  String
  (post! [_ label] (probe label)))

(defn protocols []
  (post! (->Entry 1) "record")
  (post! (Raw-Entry.) "deftype")
  ((Raw-Entry.))
  (post! "text" "extended")
  (post! (reify Ledger (post! [_ label] (probe label))) "reify")
  (java.util.Collections/sort (java.util.ArrayList. [(->Entry 1) (->Entry 2)]))
  (.isEmpty (proxy [java.util.AbstractList] [] (size [] (probe "proxy")))))
(protocols)

(defmulti tax (fn [kind] (probe (str "dispatch " kind)) kind))
(defmethod tax :food [_] (probe "multimethod"))
(defmethod tax :book book-tax [_] (probe "named multimethod"))
(run! tax [:food :book])

(defn sequences []
  (doall (filter some? (map (fn [_] (probe "lazy")) (list 1))))
  (first (for [_ [1] _ [2]] (probe "for")))
  (first (lazy-seq [(probe "lazy-seq")]))
  (into [] (comp (map inc) (keep (fn [_] (probe "transducer")))) [1])
  @(delay (probe "delay"))
  (walk/postwalk #(if (= 1 %) (probe "library") %) {:a [#{1}]}))
(sequences)

(defn elsewhere []
  @(future (probe "future"))
  (#'probe "var")
  (inc (try (probe "try") (finally (probe "finally"))))
  (eval `(probe "eval"))
  (load-string "(defn typed-in [] (probe \"load-string\")) (typed-in)"))
(elsewhere)

(defmacro expanding [] (probe "macro"))
(expanding)

(with-in-str "(probe \"REPL\")"
  (main/repl :prompt (fn []) :print identity))

(shutdown-agents)
