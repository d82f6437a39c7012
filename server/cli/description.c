#include "server/cli/description.h"

#include <inttypes.h>
#include <string.h>

#include "server/base/text.h"

/* One very long name must not push every other row to the right. */
#define NAME_WIDTH_MAX 40

static void print_header(FILE *stream, const struct inspection *inspection)
{
    fputs("producer    ", stream);
    text_print(stream, *inspection->producer_name ? inspection->producer_name : "unknown");
    fputs(*inspection->producer_version ? " " : "", stream);
    text_print(stream, inspection->producer_version);
    fprintf(stream, "\nIR version  %" PRId64 "\nopsets      ", inspection->ir_version);
    for (size_t i = 0; i < inspection->opsets.count; i++) {
        fputs(i ? ", " : "", stream);
        text_print(stream, inspection->opsets.items[i].domain);
        fprintf(stream, " %" PRId64, inspection->opsets.items[i].version);
    }
    fprintf(stream, "\nnodes       %zu\nfile        %" PRIu64 " bytes\n", inspection->census.nodes,
            inspection->census.size_bytes);
    fprintf(stream, "weights     %" PRIu64 " bytes\n", inspection->weight_bytes);
}

static void print_dims(FILE *stream, const struct port *port)
{
    fputc('[', stream);
    for (size_t i = 0; i < port->dims.count; i++) {
        const struct port_dim *dim = &port->dims.items[i];
        fputs(i ? ", " : "", stream);
        if (dim->size >= 0)
            fprintf(stream, "%" PRId64, dim->size);
        else
            text_print(stream, dim->symbol ? dim->symbol : "?");
    }
    fputc(']', stream);
}

static int name_width(const struct port *port)
{
    return (int)strnlen(port->name, NAME_WIDTH_MAX);
}

static void print_ports(FILE *stream, const char *title, const struct port *ports, size_t count)
{
    int width = 0;
    for (size_t i = 0; i < count; i++)
        width = name_width(&ports[i]) > width ? name_width(&ports[i]) : width;
    if (count)
        fprintf(stream, "\n%s\n", title);
    for (size_t i = 0; i < count; i++) {
        fputs("  ", stream);
        text_print(stream, ports[i].name);
        fprintf(stream, "%*s  %s", width - name_width(&ports[i]), "", ports[i].type);
        if (ports[i].has_shape)
            print_dims(stream, &ports[i]);
        fputs(ports[i].has_default ? "  (has a default)\n" : "\n", stream);
    }
}

static void print_count(FILE *stream, size_t count, const char *name)
{
    fprintf(stream, "%7zu  ", count);
    text_print(stream, name);
    fputc('\n', stream);
}

static void print_operators(FILE *stream, const struct inspection *inspection)
{
    const struct census *census = &inspection->census;
    if (census->op_kinds)
        fputs("\n  nodes  operator\n", stream);
    for (size_t i = 0; i < census->op_kinds; i++)
        print_count(stream, census->ops[i].count, census->ops[i].name);
    if (inspection->functions.count)
        fputs("\n  nodes  function\n", stream);
    for (size_t i = 0; i < inspection->functions.count; i++)
        print_count(stream, inspection->functions.items[i].nodes,
                    inspection->functions.items[i].name);
}

static void print_weights(FILE *stream, const struct inspection *inspection)
{
    if (inspection->weights.count)
        fprintf(stream, "\n%7s  %12s  %12s  type\n", "tensors", "elements", "bytes");
    for (size_t i = 0; i < inspection->weights.count; i++) {
        const struct weight_total *total = &inspection->weights.items[i];
        fprintf(stream, "%7" PRIu64 "  %12" PRIu64 "  %12" PRIu64 "  %s\n", total->tensors,
                total->elements, total->size_bytes, total->type);
    }
}

static void print_external_files(FILE *stream, const struct inspection *inspection)
{
    if (inspection->external_files.count)
        fprintf(stream, "\n%7s  %12s  %12s  data file\n", "tensors", "bytes needed", "bytes found");
    for (size_t i = 0; i < inspection->external_files.count; i++) {
        const struct external_file *file = inspection->external_files.items[i];
        fprintf(stream, "%7" PRIu64 "  %12" PRIu64 "  ", file->tensors, file->needed_bytes);
        if (file->found)
            fprintf(stream, "%12" PRIu64 "  ", file->found_bytes);
        else
            fprintf(stream, "%12s  ", "missing");
        text_print(stream, file->location);
        fputc('\n', stream);
    }
}

void description_print(FILE *stream, const struct inspection *inspection)
{
    print_header(stream, inspection);
    print_ports(stream, "inputs", inspection->inputs.items, inspection->inputs.count);
    print_ports(stream, "outputs", inspection->outputs.items, inspection->outputs.count);
    print_operators(stream, inspection);
    print_weights(stream, inspection);
    print_external_files(stream, inspection);
}
