/* Looks in the MLflow registry, at the start and then periodically, for versions that were missed.
 */
#ifndef SERVER_SOURCES_MLFLOW_SCAN_H
#define SERVER_SOURCES_MLFLOW_SCAN_H

#include "server/sources/source.h"

extern const struct chore mlflow_scan;

#endif
