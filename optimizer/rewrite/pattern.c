#include "optimizer/rewrite/pattern.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_WORD 48

struct parser {
    struct arena *arena;
    const char *text, *at;
    struct names *names;
};

static void expect(const struct parser *parser, bool condition)
{
    if (!condition)
        trap_raise(parser->arena->trap, STATUS_INTERNAL, "bad pattern at '%.20s' in '%s'",
                   parser->at, parser->text);
}

static bool accept(struct parser *parser, char symbol)
{
    parser->at += strspn(parser->at, " ");
    bool found = *parser->at == symbol;
    parser->at += found;
    return found;
}

static void read_word(struct parser *parser, char *word)
{
    size_t length = 0;
    parser->at += strspn(parser->at, " ");
    for (; isalnum((unsigned char)*parser->at) || *parser->at == '_' || *parser->at == '.';
         parser->at++) {
        expect(parser, length + 1 < MAX_WORD);
        word[length++] = *parser->at;
    }
    expect(parser, length > 0);
    word[length] = '\0';
}

int pattern_name_index(const struct names *names, const char *name)
{
    for (int i = 0; i < names->count; i++)
        if (!strcmp(names->items[i], name))
            return i;
    return NO_NAME;
}

static int name_index(struct parser *parser, const char *word)
{
    struct names *names = parser->names;
    int index = pattern_name_index(names, word);
    if (index != NO_NAME)
        return index;
    expect(parser, names->count < MAX_NAMES && strlen(word) <= MAX_NAME_LENGTH);
    memcpy(names->items[names->count], word, strlen(word) + 1);
    return names->count++;
}

static double read_number(struct parser *parser)
{
    char *end = NULL;
    double number = strtod(parser->at, &end);
    expect(parser, end != parser->at);
    parser->at = end;
    return number;
}

static struct pattern *new_pattern(const struct parser *parser)
{
    struct pattern *pattern = NEW(parser->arena, struct pattern, 1);
    *pattern = (struct pattern){.name = NO_NAME, .scalar = NO_NAME, .exponent = 1};
    return pattern;
}

static void parse_operators(struct parser *parser, char *word, struct pattern *pattern)
{
    for (size_t i = 0;; i++) {
        expect(parser, i < MAX_ALTERNATIVES);
        bool is_microsoft = !strncmp(word, "ms.", 3);
        pattern->ops[i] = is_microsoft ? op_find(MICROSOFT_DOMAIN, word + 3) : op_find(NULL, word);
        expect(parser, pattern->ops[i] != OP_UNKNOWN);
        if (!accept(parser, '|'))
            return;
        read_word(parser, word);
    }
}

static struct pattern *parse(struct parser *parser);

static void parse_arguments(struct parser *parser, struct pattern *pattern)
{
    char word[MAX_WORD];
    expect(parser, accept(parser, '('));
    if (accept(parser, ')'))
        return;
    do {
        if (accept(parser, '#')) {
            read_word(parser, word);
            pattern->scalar = name_index(parser, word);
            parser->names->is_scalar[pattern->scalar] = true;
            pattern->has_needed = accept(parser, '=');
            pattern->needed = pattern->has_needed ? read_number(parser) : 0;
        } else {
            expect(parser, pattern->child_count < MAX_CHILDREN);
            pattern->children[pattern->child_count++] = parse(parser);
        }
    } while (accept(parser, ','));
    expect(parser, accept(parser, ')'));
}

static void read_head(struct parser *parser, struct pattern *pattern, char *word)
{
    pattern->is_negated |= accept(parser, '-');
    pattern->is_anchor |= accept(parser, '@');
    pattern->may_be_shared |= accept(parser, '*');
    read_word(parser, word);
    if (accept(parser, '=')) {
        pattern->name = name_index(parser, word);
        read_head(parser, pattern, word);
    }
}

static const struct {
    const char *word;
    enum pattern_kind kind;
    size_t children; /* 0 for any number. */
    enum op ops[MAX_ALTERNATIVES];
} keywords[] = {
    {"prod", .kind = PATTERN_PRODUCT},
    {"sum", .kind = PATTERN_SUM},
    {"either", .kind = PATTERN_EITHER},
    {"poly", PATTERN_POLYNOMIAL, .children = 1},
    {"multiple", PATTERN_MULTIPLE, .children = 1},
    {"mean",
     PATTERN_MEAN,
     1,
     {OP_REDUCE_MEAN, OP_GLOBAL_AVERAGE_POOL, OP_REDUCE_SUM, OP_REDUCE_SUM_SQUARE}},
    {"clamp", PATTERN_CLAMP, 1, {OP_CLIP, OP_MAX, OP_MIN, OP_RELU}},
};

static void widen_addition(struct pattern *pattern)
{
    static const enum op ops[MAX_ALTERNATIVES] = {OP_ADD, OP_SUB, OP_SUM, OP_MEAN};
    enum op op = pattern->ops[0];
    if ((op != OP_ADD && op != OP_SUB) || pattern->ops[1] || pattern->child_count != 2)
        return;
    pattern->kind = PATTERN_ADDITION;
    pattern->children[1]->is_negated ^= op == OP_SUB;
    memcpy(pattern->ops, ops, sizeof ops);
}

static void parse_call(struct parser *parser, char *word, struct pattern *pattern)
{
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (strcmp(word, keywords[i].word) != 0)
            continue;
        pattern->kind = keywords[i].kind;
        memcpy(pattern->ops, keywords[i].ops, sizeof pattern->ops);
        parse_arguments(parser, pattern);
        expect(parser, !keywords[i].children || pattern->child_count == keywords[i].children);
        return;
    }
    pattern->kind = PATTERN_OP;
    parse_operators(parser, word, pattern);
    parse_arguments(parser, pattern);
    widen_addition(pattern);
}

static struct pattern *parse(struct parser *parser)
{
    struct pattern *pattern = new_pattern(parser);
    char word[MAX_WORD];
    read_head(parser, pattern, word);
    if (*parser->at != '(' && *parser->at != '|') {
        pattern->name = name_index(parser, word);
    } else {
        parse_call(parser, word, pattern);
        expect(parser, pattern->kind != PATTERN_MULTIPLE ||
                           (pattern->scalar != NO_NAME && !pattern->has_needed));
    }
    if (accept(parser, '^'))
        pattern->exponent = read_number(parser);
    return pattern;
}

struct pattern *pattern_parse(struct arena *arena, const char *text, struct names *names)
{
    struct parser parser = {arena, text, text, names};
    struct pattern *pattern = parse(&parser);
    expect(&parser, !*parser.at);
    return pattern;
}

static int bound_name(const struct parser *parser, const char *word, bool is_scalar)
{
    int index = pattern_name_index(parser->names, word);
    expect(parser, index != NO_NAME && parser->names->is_scalar[index] == is_scalar);
    return index;
}

static void parse_attributes(struct parser *parser, struct pattern *node)
{
    char word[MAX_WORD];
    do {
        expect(parser, node->attribute_count < MAX_ATTRIBUTES);
        struct pattern_attribute *attribute = &node->attributes[node->attribute_count++];
        read_word(parser, word);
        for (size_t i = 0; i < MAX_ALTERNATIVES && node->ops[i]; i++)
            expect(parser, op_takes_attribute(node->ops[i], word));
        attribute->name = arena_text(parser->arena, word, strlen(word));
        expect(parser, accept(parser, '=') && accept(parser, '#'));
        read_word(parser, word);
        attribute->scalar = bound_name(parser, word, true);
    } while (accept(parser, ','));
    expect(parser, accept(parser, '>'));
}

static struct pattern *parse_right(struct parser *parser, char *word);

static void parse_inputs(struct parser *parser, struct pattern *node)
{
    char word[MAX_WORD];
    expect(parser, accept(parser, '('));
    do {
        read_word(parser, word);
        node->takes_rest = !strcmp(word, "...");
        if (node->takes_rest)
            break;
        expect(parser, node->child_count < MAX_CHILDREN);
        node->children[node->child_count++] = parse_right(parser, word);
    } while (accept(parser, ','));
    expect(parser, accept(parser, ')') && node->child_count);
}

/* Its first word has been read. */
static struct pattern *parse_right(struct parser *parser, char *word)
{
    struct pattern *right = new_pattern(parser);
    if (*parser->at != '(' && *parser->at != '|' && *parser->at != '<') {
        right->name = bound_name(parser, word, false);
        return right;
    }
    right->kind = !strcmp(word, "vector") ? PATTERN_VECTOR : PATTERN_OP;
    if (right->kind == PATTERN_OP)
        parse_operators(parser, word, right);
    if (right->kind == PATTERN_OP && accept(parser, '<'))
        parse_attributes(parser, right);
    parse_inputs(parser, right);
    expect(parser, right->kind == PATTERN_OP || (right->child_count == 1 && !right->takes_rest));
    for (size_t i = 0; i < MAX_ALTERNATIVES && right->ops[i]; i++)
        expect(parser, op_takes_inputs(right->ops[i], right->child_count));
    return right;
}

struct pattern *pattern_parse_right(struct arena *arena, const char *text, struct names *names)
{
    struct parser parser = {arena, text, text, names};
    char word[MAX_WORD];
    read_word(&parser, word);
    struct pattern *right = parse_right(&parser, word);
    expect(&parser, !*parser.at);
    return right;
}

static bool has_operator(const struct pattern *pattern, const bool *present)
{
    bool has = !pattern->ops[0];
    for (size_t i = 0; i < MAX_ALTERNATIVES && pattern->ops[i]; i++) {
        enum op op = pattern->ops[i];
        has = has || present[op] || (op == OP_ERF && present[OP_ERFC]) ||
              (op == OP_SIGMOID && present[OP_EXP]);
    }
    bool is_root = pattern->exponent != floor(pattern->exponent);
    return has && (!is_root || present[OP_SQRT] || present[OP_POW]);
}

bool pattern_may_occur(const struct pattern *pattern, const bool present[OP_COUNT])
{
    size_t possible = 0;
    for (size_t i = 0; i < pattern->child_count; i++)
        possible += pattern_may_occur(pattern->children[i], present);
    return has_operator(pattern, present) &&
           possible >= (pattern->kind == PATTERN_EITHER ? 1 : pattern->child_count);
}
