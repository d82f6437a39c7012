#include "server/files/gzip_check.h"

#include "server/files/tar_header.h"

#define POLYNOMIAL 0xedb88320U

void gzip_check_init(struct gzip_check *check)
{
    check->crc = UINT32_MAX;
    check->size = 0;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (size_t following = 0; following < CRC_STEP_BYTES; following++) {
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
            check->tables[following][byte] = crc;
        }
    }
}

static uint32_t little_endian(const uint8_t *bytes)
{
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

void gzip_check_add(struct gzip_check *check, const uint8_t *bytes, size_t size)
{
    uint32_t crc = check->crc;
    check->size += size;
    for (; size >= CRC_STEP_BYTES; size -= CRC_STEP_BYTES, bytes += CRC_STEP_BYTES) {
        uint64_t word = (crc ^ little_endian(bytes)) | (uint64_t)little_endian(bytes + 4) << 32;
        crc = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < CRC_STEP_BYTES; i++)
            crc ^= check->tables[CRC_STEP_BYTES - 1 - i][word >> 8 * i & 0xff];
    }
    for (; size; size--)
        crc = crc >> 8 ^ check->tables[0][(crc ^ *bytes++) & 0xff];
    check->crc = crc;
}

bool gzip_check_passes(const struct gzip_check *check, const uint8_t trailer[GZIP_TRAILER_BYTES])
{
    if (little_endian(trailer + 4) == (uint32_t)check->size)
        return little_endian(trailer) == ~check->crc;
    /* The trailer is that of the last of several streams, or damage has changed the length. */
    return check->size % TAR_BLOCK_BYTES == 0;
}
