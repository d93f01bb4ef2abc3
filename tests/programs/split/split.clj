;; Spends 60, 30 and 10 percent of its time in three functions.
(ns split)

(defn step [state _]
  (mod (+ (* state 31) 7) 1009))

(defn spin [units]
  (reduce step 1 (range units)))

(defn sixty [units] (spin (* 6 units)))
(defn thirty [units] (spin (* 3 units)))
(defn ten [units] (spin units))

(defn rounds [pace-name]
  (let [pace (clojure.lang.Reflector/invokeStaticMethod "Pace" ^String pace-name (object-array 0))]
    (loop []
      (let [units (clojure.lang.Reflector/invokeNoArgInstanceMember pace "next")]
        (when (pos? units)
          (sixty units)
          (thirty units)
          (ten units)
          (recur))))))

(defn steady [] (rounds "steady"))
(defn bursts [] (rounds "bursts"))

(defn -main []
  (steady)
  (bursts))
