/*
 * Usage: shape_claims MODEL [RESULT]
 *
 * Prints what inference claims of each value, one JSON object a line. With RESULT, it runs the
 * default passes, writes the model there and prints the facts as the passes left them.
 * Integers are printed as Python expressions, so that the code under test does not evaluate them.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "optimizer/driver/rounds.h"
#include "optimizer/io/reader.h"
#include "optimizer/io/writer.h"
#include "optimizer/shape/infer.h"
#include "optimizer/shape/polynomial.h"

static void print_expression(struct dim a);

static void print_atom(const struct atom *atom)
{
    static const char *const functions[] = {
        [ATOM_DIV] = "div", [ATOM_MIN] = "min", [ATOM_MAX] = "max", [ATOM_BROADCAST] = "broadcast"};
    if (atom->kind == ATOM_SYMBOL) {
        printf("s%" PRIu32, atom->id);
        return;
    }
    printf("%s(", functions[atom->kind]);
    print_expression(atom->a);
    printf(",");
    print_expression(atom->b);
    printf(")");
}

static void print_expression(struct dim a)
{
    for (size_t i = 0; a.terms && i < a.terms->count; i++) {
        const struct term *term = &a.terms->items[i];
        printf("%s", i ? "+" : "");
        if (term->coefficient != 1)
            printf("%" PRId64 "*", term->coefficient);
        for (size_t j = 0; j < term_degree(term); j++) {
            printf("%s", j ? "*" : "");
            print_atom(atom_at(a.terms->dims, term->atoms[j]));
        }
    }
    if (a.constant || !a.terms)
        printf("%s%" PRId64, a.terms ? "+" : "", a.constant);
}

/* Spelled as Python's JSON reader wants it. */
static void print_real(double real)
{
    if (isfinite(real))
        printf("%.17e", real);
    else
        printf("%s", isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity");
}

/* A number, or [expression, lowest, highest]. */
static void print_integer(struct dim a)
{
    struct dim resolved = dim_resolve(a);
    if (!resolved.terms) {
        print_expression(resolved);
        return;
    }
    printf("[\"");
    print_expression(resolved);
    printf("\",");
    print_real(dim_lowest(a));
    printf(",");
    print_real(dim_highest(a));
    printf("]");
}

static void print_cells(const struct value *value)
{
    const union cell *cells = value_cells(value);
    if (!cells)
        return;
    printf(",\"cells\":[");
    for (int32_t i = 0; i < value->cell_count; i++) {
        printf("%s", i ? "," : "");
        if (dtype_is_float(value->dtype))
            print_real(cells[i].real);
        else
            print_integer(cells[i].integer);
    }
    printf("]");
}

static void print_value(const struct value *value)
{
    if (!value)
        return;
    printf("{\"name\":\"");
    for (const unsigned char *c = (const unsigned char *)value->name; *c; c++)
        printf(*c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    printf("\",\"dtype\":%d", (int)value->dtype);
    if (value->rank >= 0) {
        printf(",\"dims\":[");
        for (int i = 0; i < value->rank; i++) {
            printf("%s", i ? "," : "");
            print_integer(value->dims[i]);
        }
        printf("]");
    }
    print_cells(value);
    printf("}\n");
}

static void print_graph(const struct graph *graph)
{
    dims_enter(graph->model->dims, graph, false);
    for (size_t i = 0; i < graph->inputs.count; i++)
        print_value(graph->inputs.items[i].value);
    FOR_EACH_NODE (node, graph)
        for (size_t i = 0; i < node->output_count; i++)
            print_value(node->outputs[i]);
}

static void optimize_into(struct model *model, const struct request *request, const char *path)
{
    struct report report = {.options = request->options};
    struct plan plan = {0};
    rounds_run(model, request, &report);
    model_plan(model, request, &plan, &(struct plan){0});
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        trap_check(model->trap, error_from_errno(&model->trap->error, "create the result"));
    trap_check(model->trap, plan_write(&plan, fd, request, &model->trap->error));
    close(fd);
}

static void print_claims(struct model *model, const char *path, const char *result_path)
{
    struct request request = {
        .model_fd = open(path, O_RDONLY | O_CLOEXEC),
        .options = {.target = TARGET_CPU, .passes = pass_defaults(TARGET_CPU)}};
    model_read(model, &request);
    if (result_path)
        optimize_into(model, &request, result_path);
    else
        model_infer(model);
    FOR_EACH_GRAPH (graph, model)
        print_graph(graph);
}

int main(int argc, char **argv)
{
    /* Static, so that they keep their values over the jump. */
    static struct trap trap;
    static struct budget budget = {.limit_bytes = DEFAULT_MEMORY_LIMIT_BYTES};
    static struct arena arena;
    static struct arena scratch;
    static struct model model = {.trap = &trap, .arena = &arena, .scratch = &scratch};
    if (argc != 2 && argc != 3) {
        fprintf(stderr, "usage: shape_claims MODEL [RESULT]\n");
        return 2;
    }
    arena_init(&arena, &trap, &budget);
    arena_init(&scratch, &trap, &budget);
    if (setjmp(trap.jump))
        fprintf(stderr, "%s\n", trap.error.message);
    else
        print_claims(&model, argv[1], argv[2]);
    arena_fini(&scratch);
    arena_fini(&arena);
    return trap.error.status != STATUS_OK;
}
