#include "server/hooks/callbacks.h"
#include "server/hooks/hook.h"
#include "server/hooks/mlflow_scan.h"

static const char *no_secret(const struct config *config)
{
    (void)config;
    return NULL;
}
#define WEAK __attribute__((weak))
WEAK const struct hook hook_mlflow = {"mlflow", .secret = no_secret};
WEAK const struct origin_kind origin_url = {.name = ""}, origin_mlflow = {.name = ""};
