// The native methods of Natives.java.

#include <jni.h>
#include <malloc.h>

JNIEXPORT jlong JNICALL Java_Natives_mallocBytes(JNIEnv *env, jclass natives) {
    (void)env, (void)natives;
    struct mallinfo2 info = mallinfo2();
    return (jlong)(info.uordblks + info.hblkhd);
}
