// An agent that makes its JVM a difficult parent. Its option says how.
#define _GNU_SOURCE
#include <errno.h>
#include <jni.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ON(call, action) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)
#define KILL_ON(call) ON(call, SECCOMP_RET_KILL_PROCESS)

static void complain(int signal) {
    static const char text[] = "the application met a child\n";
    if (write(2, text, sizeof text - 1) < 0) _exit(signal);
}

static void *reap(void *unused) {
    for (;; usleep(200)) {
        if (waitpid(-1, NULL, WNOHANG) >= 0) complain(0);
    }
    return unused;
}

static int filter(unsigned on_execve) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        ON(SYS_execve, on_execve),
        KILL_ON(SYS_fork), KILL_ON(SYS_execveat), KILL_ON(SYS_memfd_create), KILL_ON(SYS_unshare),
        KILL_ON(SYS_pidfd_open), KILL_ON(SYS_close_range), KILL_ON(SYS_setrlimit),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof steps / sizeof *steps, steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *how, void *reserved) {
    (void) vm, (void) reserved;
    pthread_t reaper;
    if (!strcmp(how, "reaps")) {
        signal(SIGCHLD, complain);
        return pthread_create(&reaper, NULL, reap, NULL);
    }
    if (!strcmp(how, "ignores")) return signal(SIGCHLD, SIG_IGN) == SIG_ERR;
    if (!strcmp(how, "filters")) return filter(SECCOMP_RET_ALLOW);
    if (!strcmp(how, "forbids-exec")) return filter(SECCOMP_RET_ERRNO | EACCES);
    return JNI_ERR;
}
