/* What servers and the Python worker answer a job. An input is a script; see job/script.h. */
#include <string.h>

#include "server/base/json_read.h"
#include "server/sources/list.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/job/scene.h"
#include "tests/fuzz/json_mutation.h"

static bool has_succeeded[SOURCE_COUNT];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *script = json_loadb((const char *)data, size, 0, NULL);
    if (!script)
        return 0;
    json_t *outcome = scene_play(script, is_reading_seeds());
    const char *kind = text_in(json_object_get(outcome, "origin"), "kind");
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        has_succeeded[i] |= !strcmp(kind, source_at(i)->name) && !*text_in(outcome, "detail");
    json_decref(outcome);
    json_decref(script);
    return 0;
}

/* All but the answers is the service's own, and stays. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    if (have_seeds_just_ended()) {
        for (size_t i = 0; i < SOURCE_COUNT; i++)
            expect(has_succeeded[i], "no seed is a job from %s", source_at(i)->name);
    }
    size_t mutated = mutate_json_member(data, size, max_size, "answers", seed);
    return mutated ? mutated : size;
}
