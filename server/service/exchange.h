/* libmicrohttpd's two callbacks, which take a request through the steps of its route. */
#ifndef SERVER_SERVICE_EXCHANGE_H
#define SERVER_SERVICE_EXCHANGE_H

#include <microhttpd.h>

/* `resources` is a struct resources. */
enum MHD_Result exchange_step(void *resources, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *bytes,
                              size_t *size, void **slot);

void exchange_completed(void *unused, struct MHD_Connection *connection, void **slot,
                        enum MHD_RequestTerminationCode cause);

#endif
