;; Throws errors that are reported and errors that are not.
(ns shop)

(defn refuse [message order]
  (let [attempt 2]
    (throw (ex-info message {:order order :attempt attempt :tags [:a "b"] :api-key "k3y"}))))

(defn attempt [message] (try (refuse message 7) (catch Exception thrown thrown)))

(ex-data (attempt "only caught"))
(Throwable->map (attempt "logged"))
(when *command-line-args* (refuse "ends the program" 8))
