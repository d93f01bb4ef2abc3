;; Clojure calls Java, which calls Clojure, which calls Java, which fails.
(ns shop.cart)

(defn price [^String text]
  (Integer/parseInt text))

(defrecord Item [text]
  Comparable
  (compareTo [_ _] (price text)))

(defn cheapest? [items]
  (java.util.Collections/min items))

(try (cheapest? [(->Item "free") (->Item "free")])
     (catch NumberFormatException _))
