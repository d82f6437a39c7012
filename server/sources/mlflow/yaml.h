/* Reads the YAML files of a model's folder, within bounds. */
#ifndef SERVER_SOURCES_MLFLOW_YAML_H
#define SERVER_SOURCES_MLFLOW_YAML_H

#include <yaml.h>

#include "optimizer/base/status.h"

/* `name` is what an error calls the file. After success the caller deletes the document. */
MUST_CHECK enum status mlflow_yaml_load(int fd, const char *name, yaml_document_t *document,
                                        struct error *err);

#endif
