/* The command has the machine to itself, so every core is idle. */
#ifndef SERVER_CLI_CREW_H
#define SERVER_CLI_CREW_H

#include "optimizer/api/request.h"

/* It starts its threads when there is work for them. */
struct crew *crew_of_all_cores(void);

#endif
