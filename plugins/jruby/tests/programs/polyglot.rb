# Ruby calls Clojure, which calls Ruby.
require 'java'

def fail_in_ruby
  raise ArgumentError, 'two languages'
end

clojure = Java::ClojureJavaApi::Clojure
relay = clojure.var('clojure.core', 'load-string').invoke('(defn relay [^Runnable job] (.run job))')
begin
  relay.invoke(-> { fail_in_ruby }.to_java(java.lang.Runnable))
rescue ArgumentError
  exit
end
