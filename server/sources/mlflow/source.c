/* The versions of MLflow's registered models. A result becomes a new version. */
#include "server/options/stored.h"
#include "server/sources/bucket.h"
#include "server/sources/list.h"
#include "server/sources/mlflow/hook.h"
#include "server/sources/mlflow/job.h"
#include "server/sources/mlflow/scan.h"

static enum status check_settings(const struct config *config, struct error *err)
{
    if (net_check_home("mlflow_url", config->mlflow_url, err))
        return err->status;
    if (!config->mlflow_webhook_secret)
        return STATUS_OK;
    if (!config->mlflow_url)
        return error_set(err, STATUS_INVALID_OPTION, "mlflow_webhook_secret needs mlflow_url");
    if (config->mlflow_token && config->mlflow_username)
        return error_set(err, STATUS_INVALID_OPTION,
                         "set either mlflow_token or mlflow_username, not both");
    if (config->mlflow_password && !config->mlflow_username)
        return error_set(err, STATUS_INVALID_OPTION, "mlflow_password needs mlflow_username");
    return STATUS_OK;
}

static enum status check_publish_to(const char *publish_to, struct error *err)
{
    if (bucket_has_scheme(publish_to))
        return error_set(err, STATUS_INVALID_OPTION,
                         "for MLflow, publish_to names a registered model");
    return STATUS_OK;
}

static enum status check_options(const struct options *options, struct error *err)
{
    json_t *changes = with_interface_options(json_object(), options);
    enum status status = changes ? STATUS_OK : error_no_memory(err);
    if (json_object_size(changes))
        status = error_set(err, STATUS_INVALID_OPTION,
                           "a rule for MLflow cannot take %s: it changes the model's inputs or "
                           "outputs, while the new version keeps the signature and input example "
                           "of its source. Optimize such a model before you log it",
                           json_object_iter_key(json_object_iter(changes)));
    json_decref(changes);
    return status;
}

const struct source source_mlflow = {
    .name = "mlflow",
    .check_settings = check_settings,
    .hook = &mlflow_hook,
    .check_publish_to = check_publish_to,
    .check_options = check_options,
    .always_publishes = true,
    .fetch = mlflow_job_fetch,
    .publish = mlflow_job_publish,
    .explain = mlflow_job_explain,
    .end = mlflow_job_end,
    .chore = &mlflow_scan,
};
