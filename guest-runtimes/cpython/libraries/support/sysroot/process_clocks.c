// WASI has no processor clock, so time on the monotonic clock stands in for it, as in wasi-libc.
// Debian's build of this library calls WASI 0.1, and would keep its starting time in the snapshot.
#include <sys/times.h>
#include <time.h>

clock_t clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * CLOCKS_PER_SEC + now.tv_nsec;
}

clock_t times(struct tms *buffer) {
    *buffer = (struct tms){.tms_utime = clock()};
    return buffer->tms_utime;
}
