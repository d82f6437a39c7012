#include "server/cli/args_config.h"

#include "server/cli/args.h"
#include "server/cli/serve.h"
#include "server/config/environment.h"
#include "server/config/file.h"

enum status args_read_config(char **args, struct settings *settings, struct error *err)
{
    const char *path;
    if (args_extract(args, "config", &path, err))
        return err->status;
    if (!path)
        path = environment_config_path();
    if (!path)
        return STATUS_OK;
    if (settings_read_file(settings, path, err))
        return err->status;
    return serve_check_rules(settings->config.rules, path, err);
}

enum status args_read_presets(char **args, struct error *err)
{
    struct settings settings;
    enum status status = settings_init(&settings, err);
    if (!status)
        status = args_read_config(args, &settings, err);
    settings_fini(&settings);
    return status;
}
