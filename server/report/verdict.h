/* What a verification concludes. */
#ifndef SERVER_REPORT_VERDICT_H
#define SERVER_REPORT_VERDICT_H

#include <jansson.h>

enum verdict { VERDICT_VERIFIED, VERDICT_MISMATCH, VERDICT_NOT_VERIFIED, VERDICT_COUNT };

const char *verdict_name(enum verdict verdict);

/* Of a report's `verification`. VERDICT_COUNT if it is NULL or has none. */
enum verdict verdict_of(const json_t *verification);

/* Its `reason`, or an empty text. */
const char *verdict_reason(const json_t *verification);

#endif
