/* Looks in the MLflow registry, at the start and then periodically, for versions that were missed.
 */
#ifndef SERVER_SOURCES_MLFLOW_SCAN_H
#define SERVER_SOURCES_MLFLOW_SCAN_H

#include "server/sources/origin.h"

struct mlflow_scan;

/* `scan` stays NULL if the hook or the scan is off. */
MUST_CHECK enum status mlflow_scan_create(const struct config *config, struct store *store,
                                          struct mlflow_scan **scan, struct error *err);
void mlflow_scan_destroy(struct mlflow_scan *scan);

#endif
