#include "server/options/synonyms.h"

#include <stdio.h>

/* A row holds where `choice` is among the names. Its hint is that choice, unless it has its own. */
static const struct {
    const char *words[5];
    const char *choice, *as_flag;
} rows[] = {
    {{"fp16", "f16", "half"}, "float16", NULL},
    {{"quantize", "quant", "qint8", "uint8", "q8"}, "int8", NULL},
    {{"int4", "q4", "4bit"}, "int4_weights", NULL},
    {{"silu", "swish"}, "quick_gelu", NULL},
    {{"rope", "rotary"}, "rotary_embedding", NULL},
    {{"mha", "sdpa", "gqa"}, "attention", NULL},
    {{"all"}, "default", NULL},
    {{"gpu", "nvidia"}, "cuda", NULL},
    {{"amd"}, "rocm", NULL},
    {{"standard", "portable"}, "onnx", NULL},
    {{"device", "provider"}, "target", NULL},
    {{"gpu", "use_gpu", "cuda"}, "target", "--target cuda"},
    {{"fp16", "float16", "half"}, "passes", "--passes default,float16"},
    {{"quantize", "int8"}, "passes", "--passes default,int8"},
    {{"opt_level"}, "passes", "--passes O2"},
};

struct name_text synonym_find(const struct names *names, const char *typed)
{
    struct name_text found = {""};
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        struct names words = {0};
        for (size_t i = 0; i < COUNT_OF(rows->words) && rows[row].words[i]; i++)
            names_add(&words, rows[row].words[i]);
        size_t index = 0;
        if ((rows[row].as_flag && !names->are_flags) || names_nearest(&words, typed, &index) != 0 ||
            names_nearest(names, rows[row].choice, &index) != 0)
            continue;
        if (!rows[row].as_flag)
            return names_spelling(names, index);
        snprintf(found.text, sizeof found.text, "%s", rows[row].as_flag);
    }
    return found;
}
