#include "optimizer/passes/precision/statistics.h"

#include "optimizer/rewrite/builder.h"

static uint64_t answer_bytes(enum probe_kind kind, uint64_t channels)
{
    uint64_t count = kind == PROBE_MOMENTS    ? channels * channels
                     : kind == PROBE_CHANNELS ? 3 * channels
                                              : 2;
    return count * sizeof(float);
}

static uint64_t name_of(const struct probe *probe)
{
    return (uint64_t)probe->key * PROBE_KIND_COUNT + probe->kind;
}

static uint64_t offset_of_answer(struct context *context, const struct probe *asked)
{
    const struct probes *probes = &context->request->statistics->probes;
    struct table *answered = &context->statistics->answered;
    for (size_t i = answered->arena ? probes->count : 0; i < probes->count; i++) {
        answered->arena = context->model->arena;
        uint64_t name = name_of(&probes->items[i]);
        table_set(answered, arena_copy(answered->arena, &name, 1, sizeof name), sizeof name,
                  (void *)&probes->items[i]);
    }
    uint64_t name = name_of(asked);
    const struct probe *found = table_get(answered, &name, sizeof name);
    if (!found || found->channels != asked->channels)
        trap_raise(context->model->trap, STATUS_INTERNAL,
                   "a fault in onnxfuse: the statistics answer other probes");
    return found->offset;
}

struct blob statistics_ask(struct context *context, enum probe_kind kind,
                           struct value *const *values, size_t count, int64_t channels)
{
    struct statistics *statistics = context->statistics;
    const struct request *request = context->request;
    struct arena *arena = context->model->arena;
    struct probe probe = {kind, values[0]->id, NULL, count, channels, statistics->size_bytes};
    uint64_t size = answer_bytes(kind, (uint64_t)channels);
    float is_seen = 0;
    if (request->probes) {
        statistics->size_bytes += sizeof is_seen + size;
        *LIST_PUSH(arena, &statistics->questions) =
            (struct question){probe, arena_copy(arena, values, count, sizeof(struct value *))};
    }
    if (request->probes || !request->statistics)
        return (struct blob){0};
    struct blob answer = blob_of_file(request->statistics->fd, offset_of_answer(context, &probe),
                                      sizeof is_seen + size);
    blob_load(arena->trap, &answer, 0, &is_seen, sizeof is_seen);
    return blob_slice(answer, sizeof is_seen, is_seen == 1 ? size : 0);
}

bool statistics_range(struct context *context, enum probe_kind kind, struct value *value,
                      float *ends)
{
    struct blob answer = statistics_ask(context, kind, &value, 1, 0);
    blob_load(context->model->trap, &answer, 0, ends, answer.size);
    return answer.size;
}

static struct value *add_probe(struct context *context, struct value *value)
{
    struct builder b = {.context = context, .graph = value->graph};
    dims_enter(context->model->dims, value->graph, false);
    struct value *probe = BUILD(&b, OP_IDENTITY, value);
    probe->pinned = true;
    context->model->changed = true;
    return probe;
}

void statistics_close(struct context *context)
{
    const struct statistics *statistics = context->statistics;
    for (size_t i = 0; i < statistics->questions.count; i++) {
        struct question *question = &statistics->questions.items[i];
        trap_poll(context->model->trap);
        for (size_t j = 0; j < question->probe.value_count; j++)
            question->values[j] = add_probe(context, question->values[j]);
    }
}

struct probes statistics_probes(const struct statistics *statistics, struct arena *arena)
{
    size_t count = statistics->questions.count;
    struct probe *probes = NEW(arena, struct probe, count);
    for (size_t i = 0; i < count; i++) {
        const struct question *question = &statistics->questions.items[i];
        const char **names = NEW(arena, const char *, question->probe.value_count);
        for (size_t j = 0; j < question->probe.value_count; j++)
            names[j] = question->values[j]->name;
        probes[i] = question->probe;
        probes[i].values = names;
    }
    return (struct probes){probes, count, statistics->size_bytes};
}
