;; Runs each line of a file, and prints its exception's class, message and causes as Clojure gives them.
(require 'clojure.edn 'clojure.string)

(doseq [file *command-line-args*
        line (clojure.string/split-lines (slurp file))]
  (let [way (eval (list 'fn [] (read-string line)))]
    (try
      (way)
      (catch Throwable thrown
        (doseq [it (take-while some? (iterate ex-cause thrown))]
          (print (str (.getName (class it)) "\u001f" (or (ex-message it) "-") "\u001f")))
        (print "\u001e")))))
(flush)
(shutdown-agents)
