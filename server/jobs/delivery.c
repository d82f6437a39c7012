#include "server/jobs/delivery.h"

bool delivery_needs_tar(const struct result *result)
{
    return result_size(result, RESULT_DATA) > 0;
}

enum status delivery_write(const struct result *result, int fd, struct error *err)
{
    return result_write(result, RESULT_MODEL, fd, err);
}
