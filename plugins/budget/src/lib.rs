//! The budget plugin.
