/* Has the processor trap after each instruction of one thread, and takes a sample at each of those that
 * the JVM has generated. A sample is a call of the agent's handler, with a signal that its timer once sent. */
#define _GNU_SOURCE
#include <jni.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#define SAMPLE SIGURG
#define FIRST_WEIGHT 100000

static struct sigaction agent;
static siginfo_t tick;
static unsigned long code_start, code_end;
static volatile int steps_taken, steps_wanted;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static int is_code(unsigned long address) {
    return address >= code_start && address < code_end;
}

#ifdef __x86_64__
#define TRAP_FLAG 0x100
#define SEARCHED_WORDS 40
/* A signal overwrites what lies further below the stack pointer. */
#define SPARED_WORDS 16

/* Leaves copies of the nearest return addresses where the next frames will have unused words. */
static void litter(unsigned long *top) {
    static unsigned seed = 1;
    unsigned long found[SEARCHED_WORDS];
    int count = 0, wanted = 1 + rand_r(&seed) % 8;
    for (int word = 0; word < SEARCHED_WORDS && count < wanted; word++) {
        if (is_code(top[word])) {
            found[count++] = top[word];
        }
    }
    for (int word = 1; count > 0 && word <= SPARED_WORDS; word++) {
        top[-word] = found[rand_r(&seed) % count];
    }
}

static unsigned long pc_of(mcontext_t *machine) {
    return machine->gregs[REG_RIP];
}

static void prepare_next_step(mcontext_t *machine) {
    greg_t *registers = machine->gregs;
    if (is_code(pc_of(machine))) {
        litter((unsigned long *)registers[REG_RSP]);
    }
    registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (steps_taken < steps_wanted ? TRAP_FLAG : 0);
}

static void start_stepping(void) {
    raise(SIGTRAP);
}
#else
#include <elf.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define ENABLED_FOR_USER 0x1e5

static unsigned long pc_of(mcontext_t *machine) {
    return machine->pc;
}

/* A signal spares nothing below the stack pointer, so nothing can be left there. */
static void prepare_next_step(mcontext_t *machine __attribute__((unused))) {}

/* Has the processor stop the thread at this address, or with 0 nowhere. */
static void break_at(pid_t thread, unsigned long address) {
    struct {
        unsigned long unused, address, control;
    } breakpoint = {0, address, address ? ENABLED_FOR_USER : 0};
    ptrace(PTRACE_SETREGSET, thread, NT_ARM_HW_BREAK, &(struct iovec){&breakpoint, sizeof breakpoint});
}

/* Only another process can step a thread. It passes on each trap in generated code, and lets the handler and the
 * native code that is called from there run freely. */
static void trace(pid_t thread, int ready) {
    struct {
        unsigned long general[30], lr, sp, pc, state;
    } now;
    unsigned long awaited = 0;
    int status, is_sampled = 0;
    ptrace(PTRACE_SEIZE, thread, 0, 0);
    close(ready);
    while (waitpid(thread, &status, __WALL) == thread && WIFSTOPPED(status)) {
        long signal = WSTOPSIG(status);
        if (signal == SIGTRAP) {
            ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &(struct iovec){&now, sizeof now});
            is_sampled = !is_sampled && is_code(now.pc);
            signal = is_sampled ? SIGTRAP : 0;
            awaited = is_sampled ? now.pc : !is_code(now.pc) && is_code(now.lr) ? now.lr : 0;
            if (is_sampled && ++steps_taken == steps_wanted) {
                break;
            }
            break_at(thread, awaited);
        }
        ptrace(awaited ? PTRACE_CONT : PTRACE_SINGLESTEP, thread, 0, signal);
    }
    break_at(thread, 0);
    ptrace(PTRACE_DETACH, thread, 0, SIGTRAP);
    _exit(0);
}

static void start_stepping(void) {
    int ready[2];
    pid_t thread = syscall(SYS_gettid);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (pipe(ready) == 0 && fork() == 0) {
        trace(thread, ready[1]);
    }
    close(ready[1]);
    if (read(ready[0], &thread, 1) == 0) {
        raise(SIGTRAP);
    }
}
#endif

static void step(int signal __attribute__((unused)), siginfo_t *info __attribute__((unused)), void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    if (is_code(pc_of(machine))) {
        long start = now();
        /* The record's weight then says which step it is. */
        tick.si_overrun = FIRST_WEIGHT + steps_taken - 1;
        agent.sa_sigaction(SAMPLE, &tick, context);
        /* The agent leaves a thread alone for twice as long as a sample took. */
        for (long end = now(), rested = end + 2 * (end - start); now() <= rested;) {
        }
        steps_taken++;
    }
    prepare_next_step(machine);
}

static void find_code(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long start, end;
    char access[5];
    while (fscanf(maps, "%lx-%lx %4s%*[^\n]", &start, &end, access) == 3) {
        if (strcmp(access, "rwxp") == 0) {
            code_start = code_start ? code_start : start;
            code_end = end;
        }
    }
    fclose(maps);
}

JNIEXPORT void JNICALL Java_Ladder_step(JNIEnv *env __attribute__((unused)), jclass class __attribute__((unused)), jint steps) {
    sigset_t sample;
    sigemptyset(&sample);
    sigaddset(&sample, SAMPLE);
    pthread_sigmask(SIG_BLOCK, &sample, NULL);
    while (sigtimedwait(&sample, &tick, &(struct timespec){0}) != SAMPLE) {
    }
    sigaction(SAMPLE, NULL, &agent);
    find_code();
    steps_wanted = steps;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, NULL);
    start_stepping();
}

JNIEXPORT jboolean JNICALL Java_Ladder_isStepping(JNIEnv *env __attribute__((unused)), jclass class __attribute__((unused))) {
    return steps_taken < steps_wanted;
}
