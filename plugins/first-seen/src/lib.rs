//! The first-seen plugin.
