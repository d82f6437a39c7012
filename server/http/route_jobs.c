#include "server/http/route.h"

const struct route *const job_routes[] = {NULL};
