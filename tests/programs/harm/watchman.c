/* Preloaded, it ends the process if the handler of SIGURG uses the allocator or takes a mutex. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
extern void __libc_free(void *);

static __thread int is_in_handler __attribute__((tls_model("initial-exec")));
static void (*handler)(int, siginfo_t *, void *);
static unsigned long calls;

static void forbid(void) {
    if (is_in_handler) {
        _exit(write(2, "a signal handler has allocated or locked\n", 41));
    }
}

static void watch(int signal, siginfo_t *info, void *context) {
    is_in_handler = 1;
    handler(signal, info, context);
    is_in_handler = 0;
    if (++calls == 100 && write(2, "watched\n", 8) < 0) {
        abort();
    }
}

/* The agent finds its own handler when it asks. */
int sigaction(int signal, const struct sigaction *action, struct sigaction *old) {
    static int (*real)(int, const struct sigaction *, struct sigaction *);
    struct sigaction watched;
    if (!real) {
        real = dlsym(RTLD_NEXT, "sigaction");
    }
    if (signal == SIGURG && action) {
        watched = *action;
        handler = action->sa_sigaction;
        watched.sa_sigaction = watch;
        action = &watched;
    }
    int outcome = real(signal, action, old);
    if (old && old->sa_sigaction == watch) {
        old->sa_sigaction = handler;
    }
    return outcome;
}

int pthread_mutex_lock(pthread_mutex_t *mutex) {
    static int (*real)(pthread_mutex_t *);
    forbid();
    if (!real) {
        real = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    }
    return real(mutex);
}

void *malloc(size_t size) {
    forbid();
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    forbid();
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    forbid();
    return __libc_realloc(block, size);
}

void free(void *block) {
    forbid();
    __libc_free(block);
}
