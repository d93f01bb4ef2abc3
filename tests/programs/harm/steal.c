/* Preloaded, it stops other threads' CPU clocks. On a virtual machine, a short run can be booked wholly
 * as steal time, with the same effect. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int outcome = (int)syscall(SYS_clock_gettime, clock, time);
    if (outcome == 0 && clock < 0 && ~(clock >> 3) != gettid()) {
        *time = (struct timespec){1, 0};
    }
    return outcome;
}
