/* Recognizes the files that people send in place of a model. */
#ifndef OPTIMIZER_IO_SNIFF_H
#define OPTIMIZER_IO_SNIFF_H

#include <stddef.h>
#include <stdint.h>

#define SNIFF_BYTES 264
#define LFS_POINTER_START "version https://git-lfs"

/* Completes "the file is ..." from its first bytes, or returns NULL if it may be ONNX. */
const char *sniff_foreign_file(const uint8_t *head, size_t size);

#endif
