/* Counts, sizes and durations as people write them: "4096", "1.5 GiB", "10m". */
#ifndef SERVER_CONFIG_QUANTITY_H
#define SERVER_CONFIG_QUANTITY_H

#include "server/config/keys.h"

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define TIB (UINT64_C(1) << 40)
#define DAY_S UINT64_C(86400)

struct quantity_text {
    char text[32];
};

/* Also checks the key's range. */
MUST_CHECK enum status quantity_parse(const struct key *key, const char *text, uint64_t *number,
                                      struct error *err);

/* In the largest unit that divides it. */
struct quantity_text quantity_format(const struct key *key, uint64_t number);

#endif
