/* How a job can fail, and the sentence that says why. */
#ifndef OPTIMIZER_BASE_STATUS_H
#define OPTIMIZER_BASE_STATUS_H

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The second column is the public `code` of a problem document. */
#define STATUS_TABLE(X)                                                                            \
    X(STATUS_OK, "ok")                                                                             \
    X(STATUS_NOT_ONNX, "not_onnx")                                                                 \
    X(STATUS_INVALID_MODEL, "invalid_model")                                                       \
    X(STATUS_MISSING_DATA, "missing_data")                                                         \
    X(STATUS_CANNOT_CONVERT, "cannot_convert")                                                     \
    X(STATUS_REQUIREMENT, "requirement_unmet")                                                     \
    X(STATUS_MISMATCH, "verification_failed")                                                      \
    X(STATUS_NO_VERIFIER, "verifier_unavailable")                                                  \
    X(STATUS_NOT_VERIFIED, "not_verified")                                                         \
    X(STATUS_OFF_LIMITS, "origin_not_allowed")                                                     \
    X(STATUS_UPSTREAM, "upstream_error")                                                           \
    X(STATUS_UNREACHABLE, "upstream_unavailable")                                                  \
    X(STATUS_INVALID_OPTION, "invalid_option")                                                     \
    X(STATUS_INVALID_REQUEST, "invalid_request")                                                   \
    X(STATUS_LIMIT, "limit_exceeded")                                                              \
    X(STATUS_CANCELLED, "cancelled")                                                               \
    X(STATUS_NO_SPACE, "no_space")                                                                 \
    X(STATUS_IO, "io_error")                                                                       \
    X(STATUS_INTERNAL, "internal_error")

enum status {
#define X(name, code) name,
    STATUS_TABLE(X)
#undef X
};

struct error {
    enum status status;
    char message[512]; /* May quote names from the model, so it need not be valid UTF-8. */
};

const char *status_code(enum status status);

/* Both fill `err` and return its status. */
enum status error_set(struct error *err, enum status status, const char *format, ...)
    PRINTF_LIKE(3);
enum status error_from_errno(struct error *err, const char *doing);

/* Puts "PLACE: " before the message. */
enum status error_at(struct error *err, const char *place);

#define NO_MEMORY_MESSAGE "the machine is out of memory"

static inline enum status error_no_memory(struct error *err)
{
    error_set(err, STATUS_INTERNAL, NO_MEMORY_MESSAGE);
    return STATUS_INTERNAL;
}

#endif
