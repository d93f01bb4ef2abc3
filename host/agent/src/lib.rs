//! The JVMTI agent library.
