#include "optimizer/target/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *why_code(enum why why)
{
    static const char *const codes[] = {
#define X(name, code) code,
        WHY_TABLE(X)
#undef X
    };
    return codes[why];
}

bool decline(struct reason *why, enum why code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(why->message, sizeof why->message, format, args);
    va_end(args);
    why->given = true;
    why->code = code;
    return false;
}

bool value_is_unsent(const struct value *value)
{
    const struct tensor *tensor = value_tensor(value);
    return tensor && tensor->storage == STORAGE_ELSEWHERE;
}

bool decline_unsent(struct reason *why, const struct value *value)
{
    return decline(why, WHY_DATA_NOT_SENT,
                   "%s is needed, and external_data=keep leaves it in its data file",
                   value_label(value));
}

void context_note(struct context *context, struct node *anchor, const struct node *at,
                  const struct reason *why)
{
    struct arena *arena = context->model->arena;
    struct note **link = &anchor->notes;
    while (*link && (*link)->decline.pass != context->pass)
        link = &(*link)->next;
    if (!*link)
        *link = NEW(arena, struct note, 1);
    struct note *note = *link;
    const char *message = note->decline.message;
    if (!message || strcmp(message, why->message) != 0)
        message = arena_text(arena, why->message, strlen(why->message));
    note->run = context->run;
    note->at = at;
    note->decline = (struct decline){context->pass, NULL, why->code, message};
}

void context_remark(struct context *context, const struct reason *why)
{
    struct arena *arena = context->model->arena;
    *LIST_PUSH(arena, &context->remarks->list) =
        (struct decline){context->pass, "", why->code, arena_printf(arena, "%s", why->message)};
}

const char *value_label(const struct value *value)
{
    if (value->name)
        return value->name;
    return value->producer ? node_label(value->producer) : "a folded constant";
}

void context_visit(struct context *context, void (*visit)(struct context *, struct node *, void *),
                   void *data)
{
    struct model *model = context->model;
    FOR_EACH_GRAPH (graph, model) {
        dims_enter(model->dims, graph, false);
        /* A removed node still knows its successor, so the walk goes on from it. */
        FOR_EACH_NODE (node, graph) {
            trap_poll(model->trap);
            if (!node->dead)
                visit(context, node, data);
        }
    }
}

struct value *context_recall(const struct context *context, const void *key, size_t size)
{
    struct value *value = table_get(context->memory, key, size);
    return value && !value->dead ? value : NULL;
}

void context_remember(struct context *context, const void *key, size_t size, struct value *value)
{
    context->memory->arena = context->model->arena;
    table_set(context->memory, arena_copy(context->model->arena, key, size, 1), size, value);
}
