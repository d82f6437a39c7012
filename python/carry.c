/* libarchive's one call from glibc 2.36. With this, a wheel from Debian 12 runs on Ubuntu 22.04. */
#include <stdlib.h>
#include <unistd.h>

#define ENTROPY_MAX_BYTES 256

void arc4random_buf(void *buffer, size_t size)
{
    for (size_t done = 0; done < size; done += ENTROPY_MAX_BYTES) {
        size_t left = size - done;
        if (getentropy((char *)buffer + done, left < ENTROPY_MAX_BYTES ? left : ENTROPY_MAX_BYTES))
            abort(); /* As glibc's does. */
    }
}
