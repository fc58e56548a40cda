// A FILE over someone else's descriptor, which closing it leaves open.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

static inline ssize_t read_borrowed(void *descriptor, char *bytes, size_t length) {
    return read((intptr_t)descriptor, bytes, length);
}

// libc would take a short write for a failure.
static inline ssize_t write_borrowed(void *descriptor, const char *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t written = write((intptr_t)descriptor, bytes + done, length - done);
        if (written <= 0) return -1;
        done += written;
    }
    return length;
}

static inline int seek_borrowed(void *descriptor, off_t *offset, int whence) {
    *offset = lseek((intptr_t)descriptor, *offset, whence);
    return *offset < 0 ? -1 : 0;
}

static inline FILE *borrow_file(intptr_t descriptor, const char *mode) {
    cookie_io_functions_t functions = {read_borrowed, write_borrowed, seek_borrowed, NULL};
    return fopencookie((void *)descriptor, mode, functions);
}
