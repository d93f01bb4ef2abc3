// Takes all the address space, and all but small blocks from malloc, for the length of some work.
#include <jni.h>
#include <stdlib.h>

JNIEXPORT void JNICALL Java_Full_workWhile(JNIEnv *env, jclass class, jboolean full) {
    jmethodID work = (*env)->GetStaticMethodID(env, class, "work", "()V");
    void *taken = NULL;
    for (size_t size = 1 << 20; full && size >= 2048; size /= 2) {
        for (void **block; (block = malloc(size)); taken = block) *block = taken;
    }
    (*env)->CallStaticVoidMethod(env, class, work);
    while (taken) {
        void *next = *(void **) taken;
        free(taken);
        taken = next;
    }
}
