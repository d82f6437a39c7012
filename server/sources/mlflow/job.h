/* The job for one version of a registered model. */
#ifndef SERVER_SOURCES_MLFLOW_JOB_H
#define SERVER_SOURCES_MLFLOW_JOB_H

#include "server/sources/list.h"
#include "server/sources/mlflow/folder.h"
#include "server/sources/mlflow/mlmodel.h"
#include "server/sources/mlflow/pins.h"
#include "server/sources/mlflow/registry.h"

/* A version that an event or the scan has shown. */
struct mlflow_sighting {
    const char *name, *number;
    const struct hook_rule *rule;
    int64_t time_ms; /* By MLflow's clock: that of the event, or else of the version's creation. */
    bool is_event;
};

/* Finds the version's job, or adds one. The caller releases `record`. */
MUST_CHECK enum status mlflow_enqueue(const struct config *config, struct store *store,
                                      const struct mlflow_sighting *sighting, struct record *record,
                                      struct error *err);

/* The `state` of an attempt. */
struct mlflow_job {
    struct mlflow mlflow;
    const struct origin_run *run;
    struct error failure; /* Why it fails for good if it ends now. Its status is 0 otherwise. */
    json_t *version;
    struct mlflow_id id;
    struct mlflow_folder source;
    struct mlmodel *mlmodel;
    struct mlflow_pins pins;
    char *model_path;   /* In the folder, for the source and the result alike. */
    json_t *replaced;   /* Its keys are the paths of the source's model and data. */
    char *samples_path; /* Of the file that the job has as its `samples`, or NULL. */
    char *verified_on;  /* The inputs on which the result is verified, or NULL. */
};

/* The steps of struct source. */
MUST_CHECK enum status mlflow_job_fetch(struct origin_run *run, struct error *err);
MUST_CHECK enum status mlflow_job_publish(struct origin_run *run, struct error *err);
void mlflow_job_explain(struct origin_run *run, struct error *err);
void mlflow_job_end(void *state);

/* Gives the job the rule's artifact as its `samples`, or for a search the input example. */
MUST_CHECK enum status mlflow_fetch_samples(struct origin_run *run, struct error *err);

/* Makes an error about those samples name their file. */
void mlflow_explain_samples(struct origin_run *run, struct error *err);

/* For a result that has had its usual comparison. It fails on a mismatch. */
MUST_CHECK enum status mlflow_verify_on_example(struct origin_run *run, struct error *err);

/* Those of the new version: its source's and ours. A new array, or NULL. */
json_t *mlflow_tags_of(const struct origin_run *run);

/* Fills the folder of a new logged model, and checks what has arrived. */
MUST_CHECK enum status mlflow_upload_result(struct origin_run *run, const char *model_id,
                                            const char *uri, struct error *err);

/* If the result is in the registry, notes that in the origin and on the source version. */
MUST_CHECK enum status mlflow_look_for_result(struct origin_run *run, bool *is_found,
                                              struct error *err);

MUST_CHECK enum status mlflow_publish(struct origin_run *run, struct error *err);

#endif
