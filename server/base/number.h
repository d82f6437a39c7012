/* Reads a whole number that a person typed. */
#ifndef SERVER_BASE_NUMBER_H
#define SERVER_BASE_NUMBER_H

#include <stdbool.h>
#include <stdlib.h>

/* Digits only: strtoul alone would also take "-1" and "8x". */
static inline bool number_parse(const char *text, unsigned min, unsigned max, unsigned *number)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    if (text[0] < '0' || text[0] > '9' || *end || value < min || value > max)
        return false;
    *number = (unsigned)value;
    return true;
}

#endif
