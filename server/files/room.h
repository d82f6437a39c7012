/* How much a disk can still take, and what to tell a client when that is too little. */
#ifndef SERVER_FILES_ROOM_H
#define SERVER_FILES_ROOM_H

#include <stdint.h>

#include "optimizer/base/status.h"

/* Sums of it do not overflow. */
#define ROOM_UNKNOWN (UINT64_C(1) << 62)

/* ROOM_UNKNOWN where only a write can tell, as on some network file systems. */
uint64_t room_free_bytes(const char *folder);

/* Passes the status on. To a lack of room in the service, it adds what would end it. */
enum status room_advise(enum status status, struct error *err);

#endif
