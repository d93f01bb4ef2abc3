//! Carrying out read plans.
