//! JVMTI, JNI and the native stack walker, behind safe types.
