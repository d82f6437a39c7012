/* Deliveries of MLflow's webhook. */
#ifndef SERVER_SOURCES_MLFLOW_HOOK_H
#define SERVER_SOURCES_MLFLOW_HOOK_H

#include "server/sources/hook.h"

extern const struct hook mlflow_hook;

#endif
