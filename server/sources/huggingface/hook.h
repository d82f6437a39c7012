/* Turns a push to the main branch of a model repository into a job that lists the commit. */
#ifndef SERVER_SOURCES_HUGGINGFACE_HOOK_H
#define SERVER_SOURCES_HUGGINGFACE_HOOK_H

#include "server/sources/hook.h"

extern const struct hook huggingface_hook;

#endif
