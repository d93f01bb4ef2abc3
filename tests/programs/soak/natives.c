// The native methods of Natives.java.

#include <jni.h>
#include <malloc.h>

JNIEXPORT jlong JNICALL Java_Natives_mallocBytes(JNIEnv *env, jclass natives) {
    (void)env, (void)natives;
    struct mallinfo2 info = mallinfo2();
    return (jlong)(info.uordblks + info.hblkhd);
}

// The second call comes with no check for an exception from the first.
JNIEXPORT void JNICALL Java_Natives_provokeWarning(JNIEnv *env, jclass natives) {
    jmethodID method = (*env)->GetStaticMethodID(env, natives, "callBack", "()V");
    (*env)->CallStaticVoidMethod(env, natives, method);
    (*env)->CallStaticVoidMethod(env, natives, method);
}
