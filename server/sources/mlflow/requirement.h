/* Lines of a requirements file of pip, and entries of a conda environment. */
#ifndef SERVER_SOURCES_MLFLOW_REQUIREMENT_H
#define SERVER_SOURCES_MLFLOW_REQUIREMENT_H

#include <stdbool.h>

enum requirement_kind {
    REQUIREMENT_OTHER,
    REQUIREMENT_FILE,    /* -r or -c. */
    REQUIREMENT_RUNTIME, /* Some build of ONNX Runtime. */
    REQUIREMENT_ONNX,
};

struct requirement {
    enum requirement_kind kind;
    const char *text; /* The line without its marker and options, or the file that it names. */
    bool is_pinned;   /* It has more than a name. */
    bool is_readable;
    unsigned oldest, newest; /* The RELEASEs that it allows lie between these. */
};

/* Cuts the next line off `text`, without its comment and joined to those that continue it. */
char *requirement_next_line(char **text);

/* The result points into `line`, which is changed. */
struct requirement requirement_parse(char *line);

#endif
