/* What a version's environment files pin. The new version keeps them, so the result must suit them.
 */
#ifndef SERVER_SOURCES_MLFLOW_PINS_H
#define SERVER_SOURCES_MLFLOW_PINS_H

#include "optimizer/api/report.h"
#include "server/sources/mlflow/folder.h"
#include "server/sources/mlflow/mlmodel.h"

/* The pin that holds a package back the most. */
struct mlflow_ceiling {
    unsigned release;
    char cause[256]; /* Names the file and the line. Empty if there is no such pin. */
};

/* Starts zeroed. */
struct mlflow_pins {
    unsigned runtime; /* The oldest RELEASE to write for; 0 if ONNX Runtime is not pinned. */
    struct mlflow_ceiling runtime_ceiling, onnx_ceiling;
    json_t *files; /* Its keys are the paths that were looked for. */
};

/* Fails if a pin allows no ONNX Runtime that we write for, or cannot be read. */
MUST_CHECK enum status mlflow_pins_read(struct mlflow *mlflow, const struct mlflow_folder *folder,
                                        struct mlmodel *mlmodel, struct mlflow_pins *pins,
                                        struct error *err);

/* Fails if a pinned package is too old for the result. */
MUST_CHECK enum status mlflow_pins_check(const struct mlflow_pins *pins,
                                         const struct report *report, struct error *err);

void mlflow_pins_fini(struct mlflow_pins *pins);

#endif
