/* libarchive ignores gzip's checksum, so damage inside a weight would pass unseen. */
#ifndef SERVER_FILES_GZIP_CHECK_H
#define SERVER_FILES_GZIP_CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GZIP_TRAILER_BYTES 8
#define CRC_STEP_BYTES 8

struct gzip_check {
    uint32_t crc;
    uint64_t size;
    uint32_t tables[CRC_STEP_BYTES][256]; /* What a byte adds when so many others follow it. */
};

void gzip_check_init(struct gzip_check *check);

/* The next bytes of the tar. */
void gzip_check_add(struct gzip_check *check, const uint8_t *bytes, size_t size);

/* After the last of them. Of several gzip streams in a row, only the length is checked. */
bool gzip_check_passes(const struct gzip_check *check, const uint8_t trailer[GZIP_TRAILER_BYTES]);

#endif
