/* The versions of MLflow's registered models. A result becomes a new version. */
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

const struct source source_mlflow = {
    .name = "mlflow",
    .check_settings = check_settings,
    .hook = &mlflow_hook,
    .check_publish_to = check_publish_to,
    .always_publishes = true,
    .fetch = mlflow_job_fetch,
    .publish = mlflow_job_publish,
    .explain = mlflow_job_explain,
    .end = mlflow_job_end,
    .chore = &mlflow_scan,
};
