/* An application's own use of a signal: it handles one and counts its arrivals, or resets it. */
#include <jni.h>
#include <signal.h>

static volatile sig_atomic_t arrivals;

static void arrive(int number __attribute__((unused))) {
    arrivals++;
}

JNIEXPORT jint JNICALL Java_Needs_signal(JNIEnv *env __attribute__((unused)), jclass class __attribute__((unused)), jchar command, jint number) {
    if (command != 'c') {
        sigaction(number, &(struct sigaction){.sa_handler = command == 'h' ? arrive : SIG_DFL, .sa_flags = SA_RESTART}, NULL);
    }
    return arrivals;
}
