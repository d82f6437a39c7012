#include "server/base/release.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define PARTS_MAX 3
#define PART_VALUE_MAX 999

size_t release_scan(const char **text, unsigned *release)
{
    unsigned parts[PARTS_MAX] = {0};
    size_t count = 0;
    const char *next = *text + (tolower((unsigned char)**text) == 'v');
    while (count < PARTS_MAX && isdigit((unsigned char)*next)) {
        char *end;
        unsigned long part = strtoul(next, &end, 10);
        if (part > PART_VALUE_MAX)
            return 0;
        parts[count++] = (unsigned)part;
        *text = end;
        next = end + (*end == '.');
    }
    *release = RELEASE(parts[0], parts[1], parts[2]);
    return count;
}

struct release_name release_name(unsigned release)
{
    struct release_name name;
    snprintf(name.text, sizeof name.text, RELEASE_PATCH(release) ? "%u.%u.%u" : "%u.%u",
             RELEASE_MAJOR(release), RELEASE_MINOR(release), RELEASE_PATCH(release));
    return name;
}
