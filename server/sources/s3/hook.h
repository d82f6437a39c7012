/* Turns the events of S3, MinIO and EventBridge into jobs. */
#ifndef SERVER_SOURCES_S3_HOOK_H
#define SERVER_SOURCES_S3_HOOK_H

#include "server/sources/hook.h"

extern const struct hook s3_hook;

#endif
