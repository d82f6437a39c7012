/* What the fuzz targets share. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "server/config/settings.h"

/* libFuzzer's interface. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* Aborts unless `holds`, so that libFuzzer keeps the input. */
void expect(bool holds, const char *format, ...) PRINTF_LIKE(2);

/* A refusal must blame the input, and say why. */
void expect_fair(enum status status, const struct error *err);

/*
 * A short run sets FUZZ_HAS_SEEDS, so that a target can check its seeds. They end with the
 * first mutation, so a mutator asks the second of these.
 */
bool is_reading_seeds(void);
bool have_seeds_just_ended(void);

/* A file in memory that holds the bytes, positioned at its start. The caller closes it. */
int file_holding(const void *bytes, size_t size);

/* Has exactly that size, so that the sanitizer sees a read past it. The caller frees it. */
char *copy_of(const void *bytes, size_t size);

/* Call settings_fini even if it fails. */
MUST_CHECK enum status read_configuration(int fd, struct settings *settings, struct error *err);

#endif
