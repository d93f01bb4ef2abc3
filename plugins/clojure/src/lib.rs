//! The clojure plugin.
