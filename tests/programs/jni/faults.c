// The native methods of Faults.java.

#include <jni.h>

JNIEXPORT void JNICALL Java_Faults_fatal(JNIEnv *env, jclass faults) {
    (void)faults;
    (*env)->FatalError(env, "the books do not balance");
}

// -Xcheck:jni ends the JVM, since a class is no string.
JNIEXPORT void JNICALL Java_Faults_error(JNIEnv *env, jclass faults) {
    (*env)->GetStringLength(env, (jstring)faults);
}

// -Xcheck:jni warns, since the first call could have thrown.
JNIEXPORT void JNICALL Java_Faults_warning(JNIEnv *env, jclass faults) {
    jmethodID callback = (*env)->GetStaticMethodID(env, faults, "callback", "()V");
    (*env)->CallStaticVoidMethod(env, faults, callback);
    (*env)->CallStaticVoidMethod(env, faults, callback);
}
