//! The jruby plugin.
