#include "server/hooks/callbacks.h"
#include "server/hooks/hook.h"
#include "server/hooks/mlflow_scan.h"

#define WEAK __attribute__((weak))
WEAK const struct origin_kind origin_url = {.name = ""};
